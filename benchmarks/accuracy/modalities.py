"""The tables of docs/results/modalities.md: detection, localisation and repair, by provider and corruption.

    python -m benchmarks.accuracy.modalities --model digits --data FSDD argmax feature-sum saliency=100

`NAME=N` runs a provider on N samples. Profiles come from the training split. `--part train` judges
that split in place of the test split, which is how defaults are chosen.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch

import focuskit
from focuskit.refocus.policies import policy
from focuskit.results.metrics import auroc, bootstrap


def measure(refocuser, samples, policies):
    """Per-sample columns. Samples of like size share a batch, which saves padding."""
    order, batches = samples.valid.sum(dim=1).argsort(stable=True), []
    for batch in samples[order].batches(16):
        first = refocuser.read(batch.elements, batch.valid)
        logits = first.logits.float()
        columns = {
            "focus": -torch.from_numpy(refocuser.profile.p_value(first.focus.cpu(), first.sizes.cpu())).log(),
            "softmax": -logits.log_softmax(dim=1).amax(dim=1),
            "energy": -logits.logsumexp(dim=1),
            "plain": logits.argmax(dim=1) == batch.labels,
            "located": torch.tensor([located(first, batch, at) for at in range(len(batch))]),
        }
        for name, refocus in policies.items():
            columns[name] = refocus(refocuser, batch.elements, first)[0].argmax(dim=1) == batch.labels
        batches.append(columns)
    back = order.argsort().cpu()
    return {name: torch.cat([each[name].cpu() for each in batches])[back].double().numpy() for name in batches[0]}


def located(reading, batch, at):
    """The chance that a damaged element has more influence than an intact one."""
    if batch.damaged is None:
        return np.nan
    damaged, intact = batch.damaged[at], batch.valid[at] & ~batch.damaged[at]
    scores = reading.influence[at]
    return auroc(scores[intact].cpu(), scores[damaged].cpu()) if damaged.any() and intact.any() else np.nan


def row(clean, columns, policies):
    """Cells from detection to accuracy; brackets and ± are 95% bootstrap intervals over samples."""
    cells = ["", "", ""]
    if columns is not clean:
        draws = np.random.default_rng(0).integers(len(clean["focus"]), size=(500, len(clean["focus"])))
        spread = np.ptp(np.quantile([auroc(clean["focus"][d], columns["focus"][d]) for d in draws], [0.025, 0.975]))
        cells = [f"{auroc(clean[score], columns[score]):.2f}" for score in ("focus", "softmax", "energy")]
        cells[0] += f" ±{spread / 2:.2f}"
    cells.append("" if np.isnan(columns["located"]).all() else f"{np.nanmean(columns['located']):.2f}")
    cells.append(f"{100 * columns['plain'].mean():.1f}")
    for name in policies:
        low, high = bootstrap((columns[name] - columns["plain"])[None])
        cells.append(f"{100 * columns[name].mean():.1f} [{100 * low:+.0f}, {100 * high:+.0f}]")
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("providers", nargs="+")
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", required=True)
    parser.add_argument("--part", choices=["train", "test"], default="test")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--calibration", type=int, default=1000, help="training samples for a profile")
    parser.add_argument("--level", type=int, default=3)
    parser.add_argument("--corruption", action="append")
    parser.add_argument("--policy", action="append")
    parser.add_argument("--bfloat16", action="store_true", help="several times as fast on CPUs that have it")
    parser.add_argument("--profiles", type=Path, help="a plugin's file of profiles, to use and to add to")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()

    model = focuskit.open_model(options.model, options.device)
    model.network.module.requires_grad_(False)
    data, device = focuskit.open_data(options.data, model.modality), model.network.device
    policies = {name: policy(name, model.modality.policies) for name in options.policy or ["trim"]}
    whole = data.split(options.part)
    sets = {"clean": whole} | {
        name: data.corrupt(whole, name, options.level) for name in options.corruption or data.suite
    }
    titles = ["provider", "n", "input", "focus", "softmax", "energy", "located", "plain", *policies]
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    for spec in options.providers:
        name, _, limit = spec.partition("=")
        limit = int(limit) if limit else options.limit
        with torch.autocast(device.type, torch.bfloat16, enabled=options.bfloat16):
            if name not in model.card.profiles:
                model.calibrate(data.split("train").sample(limit if "=" in spec else options.calibration, 0), name)
            results = {}
            for corruption, samples in sets.items():
                samples = samples.sample(limit, 0)
                samples = focuskit.Samples(
                    samples.elements, model.labels_for(data)[samples.labels], samples.mask, samples.damaged
                )
                results[corruption] = measure(model.refocuser(name), samples.to(device), policies)
                lead = [f"`{name}`", str(len(samples))] if corruption == "clean" else ["", ""]
                print(
                    "|",
                    " | ".join([*lead, corruption, *row(results["clean"], results[corruption], policies)]),
                    "|",
                    flush=True,
                )
        if options.profiles and "=" not in spec:
            shipped = json.loads(options.profiles.read_text())
            shipped["profiles"][name] = model.card.profiles[name].model_dump()
            options.profiles.write_text(json.dumps(shipped) + "\n")
    print(f"\n{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
