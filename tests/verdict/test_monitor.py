from types import SimpleNamespace

import numpy as np
import pytest
import torch

import focuskit
from focuskit.verdict.monitor import Monitor
from focuskit.verdict.scales import tail_share


def test_a_fifth_of_foreign_samples_is_noticed_within_50(calibrated, rings):
    monitor = Monitor(calibrated)
    assert not monitor.update(calibrated(rings(2500, seed=1)))
    turned = rings(50, seed=2)
    turned[::5] = torch.randn(10, 24, 5)
    assert monitor.update(calibrated(turned)) and 2500 < monitor.state.alarm_at <= 2550
    assert monitor.update(calibrated(rings(300, seed=3)))  # the alarm stays up
    state = monitor.state
    assert len(state.evidence) == len(state.flags) == 2000 and sum(state.reasons.values()) >= state.flagged > 10
    monitor.reset()
    assert not monitor.drifted and monitor.state.seen == 0


def test_false_alarms_stay_within_the_rate_with_a_small_calibration_set():
    """Some of these calibrations flag far more than their 5%, for good. That is no drift."""
    alarms = 0
    for _ in range(100):
        clean = torch.randn(20).sort().values
        judge = SimpleNamespace(profile=True, panel=SimpleNamespace(clean=clean), false_alarm=0.05)
        monitor = Monitor(SimpleNamespace(judge=judge), false_alarm=0.1)
        for p_value in tail_share(clean, torch.randn(400)).tolist():
            monitor.add(p_value)
        alarms += monitor.drifted
    assert alarms <= 10


def test_mildly_odd_samples_raise_the_alarm_though_none_is_flagged(calibrated):
    monitor = Monitor(calibrated)
    assert any(monitor.add(p_value) for p_value in 0.06 + 0.1 * np.random.default_rng(0).random(25))


@pytest.mark.parametrize("p_value", [0.008, 0.02])
def test_a_fifth_of_samples_no_odder_than_some_clean_ones_is_noticed_within_60(calibrated, p_value):
    monitor = Monitor(calibrated)
    clean = np.random.default_rng(0).permutation((np.arange(548) + 0.5) / 548)
    assert not any(map(monitor.add, clean[:500]))
    assert any(map(monitor.add, np.insert(clean[500:], np.arange(0, 48, 4), p_value)))


def test_every_bet_is_fair(calibrated):
    """The money expected after one more clean sample is the money now, which is all that the bound needs."""
    monitor = Monitor(calibrated)
    for p_value in (0.001, 0.5, 0.03, 0.001):
        monitor.add(p_value)
    state, p_values = monitor.state, [*((np.arange(401) + 0.5) / 401), 0.001, 0.5, 0.03, 0.001]
    money = []
    for p_value in p_values:
        monitor.state = state.model_copy(deep=True)
        monitor.add(p_value)
        money.append(np.exp(monitor.state.evidence[-1]))
    assert np.mean(money) == pytest.approx(np.exp(state.evidence[-1]), rel=1e-9)


def test_a_saved_monitor_goes_on_as_if_never_stopped(calibrated, rings, tmp_path):
    first, second = calibrated(rings(30, seed=1)), calibrated(rings(30, seed=2))
    monitor = Monitor(calibrated, false_alarm=0.02)
    monitor.update(first)
    monitor.save(tmp_path / "monitor.json")
    loaded = Monitor.load(tmp_path / "monitor.json", calibrated)
    monitor.update(second)
    loaded.update(second)
    assert loaded.state == monitor.state and loaded.state.seen == 60


def test_what_cannot_be_monitored_is_refused(calibrated, stranger, rings, tmp_path):
    bare, path = focuskit.Refocuser(stranger, policy="none"), tmp_path / "monitor.json"
    Monitor(calibrated).save(path)
    for cause, call in {
        "calibrate first": lambda: Monitor(bare),
        "results of a calibrated": lambda: Monitor(calibrated).update(bare(rings(2))),
        "between 0 and 1": lambda: Monitor(calibrated, false_alarm=5),
        "cannot be read": lambda: Monitor.load(tmp_path / "none.json", calibrated),
        "another calibration": lambda: Monitor.load(path, bare.calibrate(rings(10), (1.0,))),
    }.items():
        with pytest.raises(focuskit.FocuskitError, match=cause):
            call()
