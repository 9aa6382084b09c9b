"""How often an exported file answers in onnxruntime as the refocuser does in Python.

python -m benchmarks.accuracy.exported [--each 10] [MODEL ...]

The clouds are `each` of every corruption and level of ModelNet-C, and five times as many clean ones. Every set gives
other objects. Points are drawn or repeated at random to make 1,024. A run of named models is only printed.
"""

import argparse
import tempfile
from pathlib import Path

import onnxruntime
import torch
from torch import nn

import focuskit
from benchmarks import tables
from focuskit.loading import find_data
from focuskit_pointcloud.exporting import export
from focuskit_pointcloud.ops.sampling import resample

OWN = "a module of your own"
MODELS = "default", "dgcnn", "dgcnn-refocused", OWN


class Own(nn.Module):
    """A small PointNet as users write it: it takes `(B, 3, N)` and no mask."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Conv1d(3, 32, 1), nn.BatchNorm1d(32), nn.ReLU(), nn.Conv1d(32, 128, 1), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(256, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 40))

    def forward(self, x):
        x = self.embed(x)
        return self.head(torch.cat([x.amax(dim=2), x.mean(dim=2)], dim=1))


def own_refocuser(data):
    """Train `Own` briefly, and calibrate it on other clouds, with a policy that uses every kind of step."""
    module, train = Own(), data.split("train").sample(4300, 0)
    optimizer = torch.optim.Adam(module.parameters(), 3e-3)
    for batch in torch.randint(4000, (300, 32)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(resample(train.elements[batch], 256).mT), train.labels[batch]).backward()
        optimizer.step()
    policy = "gated:2+above:2/median-or+turn/mean"
    refocuser = focuskit.Refocuser(module.eval(), influence="votes-off-surface", policy=policy)
    return refocuser.calibrate(train.elements[4000:].mT, shares=(0.5, 1))


def test_clouds(data, each):
    """Give the clean and the corrupted clouds, as `(B, 1024, 3)`."""
    cells = [(name, level) for name in data.suite for level in range(1, 6)]
    sets = [data.corrupt(data.split("test").sample(each, seed), *cell) for seed, cell in enumerate(cells, 1)]
    clean = data.split("test").sample(5 * each, 0).elements
    return torch.cat([clean, *(resample(samples.elements, 1024, samples.mask) for samples in sets)])


def compare(refocuser, clouds):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        export(refocuser, file)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session, size = onnxruntime.InferenceSession(file, options), file.stat().st_size
    logits, _, flagged = map(torch.from_numpy, session.run(None, {"points": clouds.numpy()}))
    result = refocuser.answer(clouds, torch.ones(clouds.shape[:2], dtype=torch.bool))
    same = (logits.argmax(dim=1) == result.logits.argmax(dim=1)) & (flagged == result.flagged)
    counts = {"same": int(same.sum()), "flagged": int(result.flagged.sum()), "edited": sum(map(bool, result.edits))}
    return {"policy": refocuser.policy.name, "clouds": len(clouds), **counts, "bytes": size}


def table(results):
    columns = {"model": "", "policy": "", "clouds": ",", "flagged": ",", "edited": ",", "same class and flag": ".1%"}
    rows = [
        [name, *map(each.get, list(columns)[1:5]), tables.rate(each["same"], each["clouds"])]
        for name, each in results.items()
    ]
    return tables.markdown(columns, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=[])
    parser.add_argument("--each", type=int, default=10)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    data = find_data("modelnetc")[0]
    clouds, results = test_clouds(data, arguments.each), {}
    for name in arguments.models or MODELS:
        refocuser = own_refocuser(data) if name == OWN else focuskit.open_model(name, "cpu").refocuser()
        results[name] = compare(refocuser, clouds)
        print(name, results[name], flush=True)
    if not arguments.models:
        tables.store(tables.RESULTS / "exported.json", results)
        tables.write_into(tables.DOCS / "results" / "speed.md", "exported", table(results))


if __name__ == "__main__":
    main()
