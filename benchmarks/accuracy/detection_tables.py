"""Write the tables of docs/results/detectors.md from the stored results.

python -m benchmarks.accuracy.detection_tables
"""

from benchmarks.accuracy.detection import SCORES, STORED
from benchmarks.tables import DOCS, load, markdown, rate, write_into
from focuskit.results.document import Estimate

PAGE = DOCS / "results" / "detectors.md"
MODELS = {"resnet18": "images", "distilbert-sst2": "text", "digits": "audio", "default": "points"}
UNKNOWN = {"unknown classes": "unknown-classes", "the same, energy weighted 32": "unknown-classes-by-energy"}
BACKDOORS = ("resnet18", "distilbert-sst2")


def _joint(found):
    return Estimate(value=found["auroc"]["joint"], interval=tuple(found["interval"]))


def _scores(found):
    return [_joint(found), *(found["auroc"][name] for name in SCORES[1:])]


def overview(results):
    rows = [
        [f"{kind}, {name}", *_scores(results[name]["mean"]), rate(*results[name]["false_alarms"])]
        for name, kind in MODELS.items()
    ]
    rows.append(["points, other corruptions", *_scores(results["default"]["untuned"]), None])
    for title, name in UNKNOWN.items():
        rows.append([title, *_scores(results[name]["mean"]), rate(*results[name]["false_alarms"])])
    columns = {"AUROC": "", "focuskit": ".2f", **dict.fromkeys(SCORES[1:], ".2f"), "false alarms": ".1%"}
    return markdown(columns, rows)


def corruptions(results):
    rows = []
    for name, kind in MODELS.items():
        result = results[name]
        clean = {"clean": result["clean"] | {"flagged": result["false_alarms"]}}
        for corruption, found in (clean | result["corruptions"]).items():
            plain, refocused = (found[side] / found["samples"] for side in ("plain", "refocused"))
            detection = [_joint(found) if "auroc" in found else None, rate(*found["flagged"])]
            after = None if result["policy"] == "none" else refocused
            rows.append([f"{kind}: {corruption}", found["samples"], *detection, plain, after])
    columns = {"input": "", "samples": "d", "AUROC": ".2f", "flagged": ".0%", "right": ".1%", "after the policy": ".1%"}
    return markdown(columns, rows)


def backdoors(results):
    shares = ("hijacked", "flagged", "restored", "false alarms")
    rows = [
        [name, f"{each['influence']}, {each['policy']}", *(rate(*each[key]) for key in shares)]
        for name in BACKDOORS
        for each in results[f"backdoor-{name}"]
    ]
    return markdown({"model": "", "influence and policy": "", **dict.fromkeys(shares, ".0%")}, rows)


def monitor(results):
    streams = {"uniform noise": results["default"]["monitor"], "unknown classes": results["unknown-classes"]["monitor"]}
    rows = [
        [name, *(rate(each[key], each["streams"]) for key in ("early", "timely"))] for name, each in streams.items()
    ]
    return markdown({"a fifth turns into": "", "alarm before": ".0%", "alarm within 50 samples": ".0%"}, rows)


def cost(results):
    rows = [
        [name, each["batch"], *(Estimate(value=each[key][1], interval=each[key][::2]) for key in ("focus", "all"))]
        for name, each in results["cost"].items()
    ]
    return markdown({"model": "", "batch": "d", "focus alone": ".2f", "all detectors": ".2f"}, rows)


if __name__ == "__main__":
    stored = {path.stem: load(path) for path in STORED.glob("*.json")}
    for table in (overview, corruptions, backdoors, monitor, cost):
        write_into(PAGE, table.__name__, table(stored))
