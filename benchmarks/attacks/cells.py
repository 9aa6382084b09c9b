"""The cells of each attack table. A cell is one `focuskit attack` command on ModelNet40."""

from dataclasses import dataclass, field, replace

QUERY = "shape-invariant-query"
PUBLISHED = ("ifgm", "shape-invariant", "gen3d-pert", "minimal", "smooth", "gen3d-add", "advpc", "drop", "knn", "geoa3")
GRADIENT_DEFENSES = (
    "none", "srs:0.3", "sor", "srs:0.015+median-or", "lpf", "at", "gvg", "pagn", "dup-net", "causalpc:4:4",
)  # fmt: skip
GRADIENT_ATTACKS = ("ifgm", "gen3d-pert", "gen3d-add")
FIT_STEPS, DRAWS = 150, 4
CHAMFER_BOUNDS = (3e-4, 1e-3, 3e-3, 1e-2)


@dataclass(frozen=True)
class Cell:
    """An attack on a defended model, to be run on `clouds` test clouds."""

    model: str
    attack: str
    clouds: int
    settings: dict = field(default_factory=dict)
    defense: str = "none"
    adaptive: bool = False
    surrogate: str | None = None

    @property
    def options(self):
        """The options of `focuskit attack` that repeat this cell. Its results are stored under them."""
        words = [f"--model {self.model} --attack {self.attack}"]
        words += [f"--set {name}={value}" for name, value in self.settings.items()]
        if self.defense != "none":
            words.append(f"--defense {self.defense}")
        if self.adaptive:
            words.append("--adaptive")
        if self.surrogate:
            words.append(f"--surrogate {self.surrogate}")
        return " ".join(words)


def published(model, attack, clouds, defense="none"):
    """An attack at its default settings, except that GeoA3 runs one of its ten rounds."""
    return Cell(model, attack, clouds, {"rounds": 1} if attack == "geoa3" else {}, defense)


def adaptive(attack, defense):
    """An adaptive attack on the default model, in 40 steps that together go as far as the published ones."""
    step_size = {"ifgm": 0.05, "gen3d-pert": 0.005, "gen3d-add": 0.01}[attack]
    return Cell("default", attack, 32, {"steps": 40, "step_size": step_size}, defense, adaptive=True)


def pgd(model, epsilon):
    """PGD at its default settings."""
    return Cell(model, "pgd", 100, {"epsilon": epsilon})


_SHORT = {"steps": 50, "restarts": 1}
_GENTLE = {"steps": 100, "restarts": 1, "step_size": 0.2, "momentum": 0}
_PGD = pgd("hardened", 0.05)
_FEW = Cell("hardened", "pgd-add", 100, _SHORT)
_MANY = Cell("hardened", "pgd-add", 100, _SHORT | {"step_size": 0.25, "added": 512})
# Each cell has its name in the table, and may have another cell that it is compared with cloud by cloud.
BOUNDED = [
    ("none", Cell("default", "none", 100), None),
    ("pgd within 0.02", pgd("default", 0.02), None),
    ("none", Cell("hardened", "none", 100), None),
    ("pgd within 0.02", pgd("hardened", 0.02), None),
    ("pgd within 0.05", _PGD, None),
    ("pgd within 0.1", pgd("hardened", 0.1), None),
    ("pgd within 0.2", pgd("hardened", 0.2), None),
    ("pgd within 0.05, small steps without momentum", Cell("hardened", "pgd", 100, _GENTLE), _PGD),
    ("one step within 0.05", Cell("hardened", "pgd", 100, {"steps": 1, "restarts": 1, "step_size": 2}), _PGD),
    ("transfer from default within 0.05", Cell("hardened", "pgd", 100, _SHORT, surrogate="default"), _PGD),
    ("500 queries within 0.05", Cell("hardened", QUERY, 100, {"epsilon": 0.05, "max_queries": 500}), _PGD),
    ("128 added points", _FEW, None),
    ("128 added points, static on refocus", replace(_FEW, defense="refocus"), _FEW),
    ("128 added points, adaptive on refocus", replace(_FEW, defense="refocus", adaptive=True), _FEW),
    ("512 added points", _MANY, None),
    ("512 added points, adaptive on refocus", replace(_MANY, defense="refocus", adaptive=True), _MANY),
]
# Each cell of the query table has the success in percent that the Refocusing paper's Table 5 gives for it.
QUERIES = [
    (Cell("dgcnn", QUERY, 100), 99.3),
    (Cell("dgcnn", QUERY, 100, defense="srs:0.5"), 78.4),
    (Cell("dgcnn", QUERY, 100, defense="srs:0.3"), 68.6),
    (Cell("dgcnn", QUERY, 100, defense="sor"), 75.6),
    (Cell("dgcnn", QUERY, 100, defense="lpf"), 47.8),
    (Cell("dgcnn-refocused", QUERY, 100, defense="refocus:600"), 43.5),
    (Cell("dgcnn-refocused", QUERY, 100, defense="refocus"), 37.5),
    (Cell("dgcnn", QUERY, 100, defense="srs:0.015+median-or"), None),
    (Cell("dgcnn", QUERY, 100, defense="srs:0.015+median-or", adaptive=True), None),
]
DISTORTED = "default", "hardened"
DISTORTION = [published(model, attack, 100) for model in DISTORTED for attack in PUBLISHED]
GRADIENT = {
    defense: [
        Cell("default", "none", 250 if defense.startswith(("dup-net", "causalpc")) else 2468, defense=defense),
        *(published("default", attack, 32, defense) for attack in GRADIENT_ATTACKS),
        *(adaptive(attack, defense) for attack in GRADIENT_ATTACKS),
    ]
    for defense in GRADIENT_DEFENSES
}
TABLES = {
    "bounded": [cell for _, cell, _ in BOUNDED],
    "query": [cell for cell, _ in QUERIES],
    "distortion": DISTORTION,
    "gradient": [cell for row in GRADIENT.values() for cell in row],
}
