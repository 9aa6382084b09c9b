"""The attack tables as Markdown, from the cells that `benchmarks/attacks/run.py` stored."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.attacks.cells import (
    ATTACKS,
    MODELS,
    QUERY,
    QUERY_DEFENSES,
    REFOCUSED,
    SHIPPED,
    SMALL,
    SMALL_DEFENSES,
    small_model,
)
from benchmarks.attacks.speed import summary
from focuskit.results.metrics import wilson
from focuskit.support.files import write_text
from focuskit_pointcloud.attacks.result import CloudResult, Summary

_MISSING = "not run"
_TITLES = {"dgcnn": "DGCNN", "pointnet": "PointNet", "gdanet": "GDANet"}


class Tables:
    """Each public method gives the table that the docs mark with its name."""

    def __init__(self, cells: list[dict]) -> None:
        self._rows: dict[tuple, dict[int, CloudResult]] = defaultdict(dict)
        self._clean = {(cell["model"], cell["defense"]): cell for cell in cells if "correct" in cell}
        self._speeds = [cell for cell in cells if cell.get("kind") == "speed"]
        for cell in (cell for cell in cells if "clouds" in cell):
            key = cell["kind"], cell["model"], cell["attack"], cell["defense"]
            for values in zip(*cell["clouds"].values(), strict=True):
                row = CloudResult(**dict(zip(cell["clouds"], values, strict=True)))
                self._rows[key][row.index] = row

    def undefended(self) -> str:
        lines = []
        for attack in ATTACKS:
            plain, aimed = (self._summary(kind, SMALL, attack, "none") for kind in ("transfer", "targeted"))
            targeted = "-" if attack == "drop" else f"{_rate(aimed)}, n={aimed.samples}" if aimed else _MISSING
            if not plain:
                lines.append([attack, _MISSING, "", targeted, "", "", "", ""])
                continue
            rates = f"{_rate(plain)}, n={plain.samples}", _rate(plain, "success_rate_correct"), targeted
            sizes = {"chamfer": ".1e", "hausdorff": ".1e", "l2": ".2f", "moved": ".0f"}
            lines.append([attack, *rates, *(_figure(plain, *each) for each in sizes.items())])
        heads = "attack", "success %", "first correct %", "targeted %", "Chamfer", "Hausdorff", "L2", "points moved"
        return _table(heads, lines)

    def detection(self) -> str:
        lines = []
        for attack in ATTACKS:
            if not (each := self._summary("transfer", SHIPPED, attack, "none")):
                lines.append([attack, _MISSING, "", "", "", ""])
                continue
            rates = (_rate(each, name) for name in ("detection_rate", "false_alarm_rate", "undetected_success_rate"))
            lines.append(
                [attack, _figure(each, "focus_shift", "+.3f"), _figure(each, "detection_auroc", ".2f"), *rates]
            )
        heads = "attack", "focus shift", "AUROC", "flagged %", "clean flagged %", "success, not flagged %"
        return _table(heads, lines)

    def matrix(self) -> str:
        lines = []
        for defense in SMALL_DEFENSES:
            model, cells, beaten, counts = small_model(defense), [], defaultdict(bool), []
            for attack in ATTACKS:
                static, adaptive = (self._rows[kind, model, attack, defense] for kind in ("transfer", "adaptive"))
                shared = static.keys() & adaptive.keys() or static.keys() | adaptive.keys()
                sides = [[side[index] for index in shared if index in side] for side in (static, adaptive)]
                shares = (
                    f"{100 * sum(r.success for r in side) / len(side):.0f}" if side else _MISSING for side in sides
                )
                cells.append(" / ".join(shares))
                counts.append(shared)
                for row in sides[0] + sides[1]:
                    beaten[row.index] |= row.success
            common = set.intersection(*(each for each in counts if each)) if any(counts) else set()
            worst = f"{100 * sum(beaten[index] for index in common) / len(common):.0f}" if common else _MISSING
            sizes = "-".join(
                str(n) for n in sorted({f(len(each) for each in counts if each) for f in (min, max)} if common else [0])
            )
            lines.append([f"`{defense}`", self._accuracy(model, defense), sizes, *cells, worst])
        return _table(("defense", "clean %", "n", *ATTACKS, "any"), lines)

    def query(self) -> str:
        return _by_model(partial(self._query, "static"))

    def adaptive_query(self) -> str:
        cells = [(model, defense) for model in MODELS for defense in QUERY_DEFENSES]
        lines = [
            [_TITLES[model], f"`{defense}`", *(self._query(kind, model, defense) for kind in ("static", "adaptive"))]
            for model, defense in cells
            if self._rows["adaptive", model, QUERY, defense]
        ]
        return _table(("model", "defense", "static", "adaptive"), lines)

    def clean(self) -> str:
        return _by_model(partial(self._accuracy, whole=True))

    def speed(self) -> str:
        lines = []
        for cell in self._speeds:
            each = summary(cell)
            same = (f"{each[name]} of {each['clouds']}" for name in ("same_outcome", "same_queries"))
            times = f"{each['slow_ms']:.2f}", f"{each['fast_ms']:.3f}", f"{each['ratio']:.1f}x"
            lines.append(
                [
                    f"{_TITLES[cell['model']]}, {cell['hardware']}",
                    str(len(cell["fast"])),
                    str(cell["most"]),
                    *times,
                    *same,
                ]
            )
        heads = "model", "clouds", "query limit", "plain, ms a query", "ours", "ratio", "same outcome", "same count"
        return _table(heads, lines or [[_MISSING, *[""] * 7]])

    def _query(self, kind: str, model: str, defense: str) -> str:
        if not (each := self._summary(kind, model, QUERY, defense)):
            return _MISSING
        replay = each.replayed_success_rate
        replayed = "" if replay == each.success_rate else f", replayed {100 * replay:.0f}"
        return f"{_rate(each)} / {each.queries:.0f}, n={each.samples}{replayed}"

    def _summary(self, *key: str) -> Summary | None:
        return Summary.of(list(self._rows[key].values())) if self._rows[key] else None

    def _accuracy(self, model: str, defense: str, whole: bool = False) -> str:
        if not (cell := self._clean.get((model, defense))):
            return _MISSING
        correct = cell["correct"]
        text, (low, high) = f"{100 * sum(correct) / len(correct):.1f}", wilson(sum(correct), len(correct))
        return f"{text} [{100 * low:.1f}, {100 * high:.1f}], n={len(correct)}" if whole else text


def rewrite(docs: Path, cells: list[dict]) -> None:
    """Replace what lies between `<!-- table: NAME -->` and `<!-- end -->`."""
    tables = Tables(cells)
    for path in (docs / "attacks.md", docs / "defenses.md"):
        marked = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
        write_text(path, marked.sub(lambda m: f"{m[1]}\n{getattr(tables, m[2])()}\n{m[3]}", path.read_text()))


def _table(heads: tuple[str, ...], lines: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in (heads, ["---"] * len(heads), *lines))


def _by_model(cell: Callable[[str, str], str]) -> str:
    lines = [[f"`{defense}`", *(cell(model, defense) for model in MODELS)] for defense in QUERY_DEFENSES]
    papers = ["`refocus:600`, trained for it", cell(REFOCUSED, "refocus:600"), "-", "-"]
    lines.insert(QUERY_DEFENSES.index("refocus:600") + 1, papers)
    return _table(("defense", *_TITLES.values()), lines)


def _rate(figures: Summary, name: str = "success_rate") -> str:
    if getattr(figures, name) is None:
        return "-"
    low, high = getattr(figures, f"{name}_interval")
    return f"{100 * getattr(figures, name):.0f} [{100 * low:.0f}, {100 * high:.0f}]"


def _figure(figures: Summary, name: str, style: str) -> str:
    return "-" if getattr(figures, name) is None else f"{getattr(figures, name):{style}}"
