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
}
MENDED = {"resnet18": ("clean", "adversarial"), "digits": ("clean", "burst", "beep", "noise")}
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
        found = results[name]["corruptions"].items()
        rows.append([kind, ", ".join(f"{each} {row['flagged'][0] / row['samples']:.0%}" for each, row in found)])
    return markdown({"input": "", "flagged": ""}, rows)


def mending(results):
    rows = [
        [f"{MODELS[name]}, {each}", *(row[side] / row["samples"] for side in ("plain", "refocused"))]
        for name, shown in MENDED.items()
        for each, row in ({"clean": results[name]["clean"]} | results[name]["corruptions"]).items()
        if each in shown
    ]
    return markdown({"input": "", "right": ".1%", "after the policy": ".1%"}, rows)


def backdoors(results):
    shares = ("clean, plain", "hijacked", "flagged", "restored", "false alarms")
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
        [each["model"], each["batch"], each["sizes"]]
        + [Estimate(value=each[key][1], interval=each[key][::2]) for key in ("focus", "all")]
        for each in results["cost"]
    ]
    return markdown({"model": "", "batch": "d", "sizes": "", "focus alone": ".2f", "all detectors": ".2f"}, rows)


if __name__ == "__main__":
    stored = {path.stem: load(path) for path in STORED.glob("*.json")}
    for table in (overview, others, corruptions, mending, backdoors, monitor, cost):
        write_into(PAGE, table.__name__, table(stored))
