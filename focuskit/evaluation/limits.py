"""Limits on an analysis, for a pipeline to stop on."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from focuskit.data.dataset import Dataset
from focuskit.results.analysis import Analysis
from focuskit.support.errors import FocuskitError


class Limits(BaseModel):
    """Limits on the refocused figures, and on the share of the clean set that is flagged."""

    min_accuracy: float | None = Field(default=None, ge=0, le=1)
    min_corrupted_accuracy: float | None = Field(default=None, ge=0, le=1)
    max_mce: float | None = Field(default=None, ge=0)
    max_flagged: float | None = Field(default=None, ge=0, le=1)

    def check_measurable(self, data: Dataset, corruptions: Sequence[str] | None = None) -> None:
        """Refuse, before the work, a limit on a figure that this run will not give."""
        names = set(data.suite if corruptions is None else corruptions)
        if self.min_corrupted_accuracy is not None and not names:
            raise FocuskitError(f"a limit on corrupted accuracy needs corruptions, and {data.title} has no suite")
        if self.max_mce is not None and (data.baseline is None or not data.baseline.corruptions.keys() <= names):
            raise FocuskitError("a limit on mCE needs data with a baseline, such as modelnetc, and its whole suite")

    def failures(self, analysis: Analysis) -> list[str]:
        """A line for each limit that is passed, or whose figure is missing."""
        summary, flagged = analysis.refocused, analysis.sets[0].flagged
        lines = []
        for name, value, limit, wrong in (
            ("clean accuracy", summary.clean_accuracy, self.min_accuracy, "below"),
            ("corrupted accuracy", summary.corrupted_accuracy, self.min_corrupted_accuracy, "below"),
            ("mCE", summary.mce, self.max_mce, "above"),
            ("the share that is flagged", sum(flagged) / len(flagged), self.max_flagged, "above"),
        ):
            if limit is None:
                continue
            if value is None:
                lines.append(f"{name} was not measured")
            elif value < limit if wrong == "below" else value > limit:
                lines.append(f"{name} is {value:.4g}, {wrong} {limit:g}")
        return lines
