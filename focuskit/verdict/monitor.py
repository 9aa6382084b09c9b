"""Watching a stream of results for drift, with a bound on false alarms that holds however long it runs.

If the stream is like the calibration data, the chance that the next joint p-value falls below a
level is known exactly: it is the share of all samples so far that did, those of the calibration
included. The monitor bets against that chance, at several levels and stakes, and opens a new
account for each bet at every sample. All accounts together are a martingale that starts at 1, so by
Ville's inequality the chance that they ever reach `1 / false_alarm` is at most `false_alarm`.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from focuskit.support import kinds
from focuskit.support.errors import FocuskitError, unreadable
from focuskit.support.files import write_text
from focuskit.support.guard import guard
from focuskit.verdict.judge import Judge

_LEVELS = np.array([0.0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35])  # 0 stands for odder than every calibration sample
_STAKES = np.array([0.04, 0.2, 0.6])  # the shares of foreign samples that the bets expect
_PATIENCE = 1000  # half of the money goes into the accounts that open within this many samples
_HISTORY = 2000
_NO_MONEY = (-1000.0,) * len(_STAKES)  # JSON cannot hold the logarithm of 0


class Judged(Protocol):
    """What a monitor needs of a `Refocuser`."""

    @property
    def judge(self) -> Judge: ...


class MonitorState(BaseModel):
    """All that a monitor knows. It does not grow with the stream.

    Attributes:
        false_alarm: the chance that a clean stream ever raises the alarm.
        flag_rate: the share of clean samples that is flagged.
        calibration_samples: how many clean samples stand behind the p-values.
        seen: the number of samples so far, of which `flagged` were flagged, for these `reasons`.
        alarm_at: the number, from 1, of the sample that raised the alarm.
        evidence: the logarithm of all accounts' sum after each of the last 2,000 samples, whose `flags` are kept too.
        passed: for each level, how many samples passed it.
        accounts: for each level and stake, the logarithm of its accounts' sum. There are none before the first sample.
    """

    format: Literal["focuskit-monitor"] = "focuskit-monitor"
    version: Literal[2] = 2
    false_alarm: float = Field(gt=0, lt=1)
    flag_rate: float
    calibration_samples: int = Field(ge=1)
    seen: int = Field(default=0, ge=0)
    flagged: int = 0
    reasons: dict[str, int] = {}
    alarm_at: int | None = None
    evidence: list[float] = []
    flags: list[bool] = []
    passed: tuple[int, ...] = Field(default=(0,) * len(_LEVELS), min_length=len(_LEVELS), max_length=len(_LEVELS))
    accounts: list[tuple[float, float, float]] | None = Field(
        default=None, min_length=len(_LEVELS), max_length=len(_LEVELS)
    )

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        """Version 1 had three rows of accounts. Each row's money goes to the level nearest its bet."""
        if not isinstance(stored, dict) or stored.get("version") != 1:
            return stored
        match stored.get("accounts"):
            case [gross, clear, mild]:
                stored = stored | {"accounts": [gross, clear, _NO_MONEY, _NO_MONEY, mild, _NO_MONEY, _NO_MONEY]}
        return stored | {"version": 2}

    @property
    def threshold(self) -> float:
        """The evidence at which the alarm is raised."""
        return -math.log(self.false_alarm)


class Monitor:
    """Raises an alarm when a stream has more odd samples than the calibration data had.

    Args:
        refocuser: a calibrated refocuser, whose results go to `update`.
        false_alarm: the chance that a stream of independent clean samples ever raises the alarm.
    """

    def __init__(self, refocuser: Judged, false_alarm: float = 0.01) -> None:
        judge = refocuser.judge
        if judge.profile is None:
            raise FocuskitError("a monitor needs a calibrated refocuser; call calibrate first")
        if not 0 < false_alarm < 1:
            raise FocuskitError(f"the false-alarm rate must be between 0 and 1, got {false_alarm}")
        count = len(judge.panel.clean) if judge.panel else min(known.count for known in judge.profile.sizes)
        self.state = MonitorState(false_alarm=false_alarm, flag_rate=judge.false_alarm, calibration_samples=count)

    @property
    def drifted(self) -> bool:
        """Whether the alarm has been raised. It stays up until `reset`."""
        return self.state.alarm_at is not None

    def update(self, result: Any) -> bool:
        """Take in the result for the next samples, in their order, and say whether the stream has drifted."""
        if getattr(result, "joint_p_value", None) is None:
            raise FocuskitError("a monitor takes the results of a calibrated refocuser")
        for sample in zip(result.joint_p_value.tolist(), result.flagged.tolist(), result.reasons, strict=True):
            self.add(*sample)
        return self.drifted

    def add(self, joint_p_value: float, flagged: bool = False, reasons: Sequence[str] = ()) -> bool:
        """Take in one sample and say whether the stream has drifted."""
        if not 0 <= joint_p_value <= 1:
            raise FocuskitError(f"a p-value lies between 0 and 1, got {joint_p_value}")
        state = self.state
        state.evidence.append(_bet(state, joint_p_value))
        state.flags.append(bool(flagged))
        del state.evidence[:-_HISTORY], state.flags[:-_HISTORY]
        state.flagged += bool(flagged)
        for reason in reasons:
            state.reasons[reason] = state.reasons.get(reason, 0) + 1
        if state.alarm_at is None and state.evidence[-1] >= state.threshold:
            state.alarm_at = state.seen
        return self.drifted

    def reset(self) -> None:
        """Forget the stream and lower the alarm. The false-alarm rate holds anew from here."""
        self.state = MonitorState(**self.state.model_dump(include={"false_alarm", "flag_rate", "calibration_samples"}))

    def save(self, path: str | Path) -> None:
        """Write the state as JSON."""
        write_text(guard(path, kinds.RESULT), self.state.model_dump_json() + "\n")

    @classmethod
    def load(cls, path: str | Path, refocuser: Judged) -> Self:
        """Open the monitor that `save` wrote, ready to go on with the same refocuser's results."""
        try:
            state = MonitorState.model_validate_json(Path(path).read_bytes())
        except OSError as error:
            raise FocuskitError(f"{path} cannot be read: {error.strerror}") from None
        except ValidationError as error:
            raise unreadable(Path(path), error) from None
        monitor = cls(refocuser, state.false_alarm)
        if monitor.state.calibration_samples != state.calibration_samples:
            raise FocuskitError(f"{path} was saved under another calibration; start a new monitor")
        monitor.state = state
        return monitor


def _bet(state: MonitorState, p_value: float) -> float:
    """Settle every bet on one more sample, and give the logarithm of all the money."""
    gaps = state.calibration_samples + 1  # a clean sample is as likely to fall into any gap between the others
    ranks = np.floor(_LEVELS * gaps).clip(min=1)
    passes = p_value <= ranks / gaps
    chances = (ranks + state.passed) / (gaps + state.seen)
    returns = 1 - _STAKES + _STAKES * (passes / chances)[:, None]
    unspent, left = _PATIENCE / (_PATIENCE + state.seen), _PATIENCE / (_PATIENCE + state.seen + 1)
    opened = math.log(unspent * left / _PATIENCE / returns.size)  # unspent less left, shared among the bets
    accounts = np.logaddexp(-np.inf if state.accounts is None else state.accounts, opened) + np.log(returns)
    state.seen += 1
    state.passed = tuple((state.passed + passes).tolist())
    state.accounts = [tuple(row) for row in accounts.tolist()]
    return float(np.logaddexp.reduce(accounts.ravel(), initial=math.log(left)))
