"""Write the tables of docs/results/detectors.md from the stored results.

python -m benchmarks.accuracy.detection_tables
"""

from benchmarks.accuracy.detection import SCORES, STORED
from benchmarks.tables import DOCS, load, markdown, rate, write_into
from focuskit.results.document import Estimate

PAGE = DOCS / "results" / "detectors.md"
MODELS = {"resnet18": "images", "distilbert-sst2": "text", "digits": "audio", "default": "points"}
BACKDOORS = {
    "resnet18": "ResNet-18, last two stages",
    "distilbert-last": "DistilBERT, last block",
    "distilbert-all": "DistilBERT, all blocks",
}
OTHERS = ("dgcnn", "dgcnn-refocused", "hardened", "vit")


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
    unknown = results["unknown-classes"]
    rows.append(["unknown classes", *_scores(unknown["mean"]), rate(*unknown["false_alarms"])])
    columns = {"AUROC": "", "focuskit": ".2f", **dict.fromkeys(SCORES[1:], ".2f"), "false alarms": ".1%"}
    return markdown(columns, rows)


def others(results):
    return markdown(
        {"model": "", **dict.fromkeys(OTHERS, ".1%")},
        [["false alarms", *(rate(*results[f"clean-{name}"]["false_alarms"]) for name in OTHERS)]],
    )


def corruptions(results):
    rows = []
    for name, kind in MODELS.items():
        for corruption, found in results[name]["corruptions"].items():
            plain, refocused = (found[side] / found["samples"] for side in ("plain", "refocused"))
            after = None if results[name]["policy"] == "none" else refocused
            flagged = found["flagged"][0] / found["samples"]
            rows.append([f"{kind}/{corruption}", found["auroc"]["joint"], flagged, plain, after])
    return markdown({"input": "", "AUROC": ".2f", "flagged": ".0%", "right": ".0%", "after": ".0%"}, rows)


def backdoors(results):
    shares = ("hijacked", "flagged", "restored", "false alarms")
    rows = [[title, *(rate(*results[f"backdoor-{name}"][key]) for key in shares)] for name, title in BACKDOORS.items()]
    return markdown({"fine-tuned": "", **dict.fromkeys(shares, ".0%")}, rows)


def monitor(results):
    unknown = results["unknown-classes"]
    streams = {
        "a fifth, noise": results["default"]["monitor"],
        "a fifth, unknown classes": unknown["monitor"],
        "all, unknown classes": unknown["monitor, all"],
    }
    rows = [
        [name, each["early"], rate(each["timely"], each["streams"]), each["best"], each["median"]]
        for name, each in streams.items()
    ]
    return markdown({"foreign": "", "early alarms": "d", "within 50": ".0%", "bound": ".0%", "median delay": "d"}, rows)


def cost(results):
    rows = [
        [name, each["batch"], *(Estimate(value=each[key][1], interval=each[key][::2]) for key in ("focus", "all"))]
        for name, each in results["cost"].items()
    ]
    return markdown({"model": "", "batch": "d", "focus alone": ".2f", "all detectors": ".2f"}, rows)


if __name__ == "__main__":
    stored = {path.stem: load(path) for path in STORED.glob("*.json")}
    for table in (overview, others, corruptions, backdoors, monitor, cost):
        write_into(PAGE, table.__name__, table(stored))
