"""The how-to on production."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import focuskit
from focuskit_pointcloud.data.demo import Demo
from focuskit_pointcloud.ops.sampling import resample

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "production.md").read_text("utf-8")
*_, RUN = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
WITHOUT_TORCH = """
import sys
np.savez("outputs.npz", *session.run(None, {"points": np.load("points.npy")}))
assert "torch" not in sys.modules
print(label)
"""


def test_serving_and_exporting(follow):
    for package in ("fastapi", "httpx", "onnxruntime", "onnxscript"):
        pytest.importorskip(package)
    np.save("scan.npy", 500 * Demo().split("test").elements[0].numpy() + 40)  # in millimetres
    reader = follow("docs/how-to/production.md")
    assert "(B, 1024, 3)" in reader.printed[0]
    check_that_the_service_answers_many_threads_as_it_does_one(reader.names)
    check_that_the_exported_file_answers_alike_without_torch(reader.names)


def check_that_the_service_answers_many_threads_as_it_does_one(opened):
    from fastapi import testclient

    clouds = Demo().corrupted("add_global", 5, limit=16).elements.numpy()
    alone = [opened["predict"](cloud, opened["refocuser"], up="y").predictions[0] for cloud in clouds]
    with testclient.TestClient(opened["app"]) as client, ThreadPoolExecutor(8) as pool:
        assert not client.post("/classify", json=np.load("scan.npy").tolist()).json()["drifted"]
        answers = list(pool.map(lambda cloud: client.post("/classify", json=cloud.tolist()).json(), clouds))
        refused = [client.post("/classify", json=bad).status_code for bad in ([], [[1, 2]], [[1, 2, 3]] * 50)]
    assert [(each["label"], each["reasons"]) for each in answers] == [(p.refocused.label, p.reasons) for p in alone]
    assert all(each["flagged"] for each in answers) and any(each["drifted"] for each in answers)
    assert refused == [422] * 3 and opened["monitor"].state.seen == 17


def check_that_the_exported_file_answers_alike_without_torch(opened):
    data, refocuser = Demo(), opened["refocuser"]
    clean = data.split("test")[:4]
    sets = [clean, *(data.corrupt(clean, name, 5) for name in ("rotate", "add_global"))]
    points = torch.cat([resample(each.elements, 1024, each.mask) for each in sets])
    result = refocuser(points)
    assert {edit for edits in result.edits for edit in edits} == {"dropped", "turned"}
    np.save("points.npy", torch.cat([points, points[:1].index_fill(1, torch.tensor(5), torch.nan)]))

    alone = subprocess.run([sys.executable, "-c", RUN + WITHOUT_TORCH], check=True, capture_output=True, text=True)
    assert not alone.stderr
    assert alone.stdout.strip() == opened["predict"](np.load("scan.npy"), up="y").predictions[0].refocused.label
    logits, focus, flagged = np.load("outputs.npz").values()
    np.testing.assert_allclose(logits[:-1], result.logits, atol=0.02)
    np.testing.assert_allclose(focus[:-1], result.focus, atol=1e-3)
    assert flagged[:-1].tolist() == result.flagged.tolist() and not flagged.all()
    assert np.isnan(logits[-1]).all() and np.isnan(focus[-1]) and flagged[-1]

    metadata = opened["session"].get_modelmeta().custom_metadata_map
    assert json.loads(metadata["convention"]) == {"points": 1024, "up": "y", "normalisation": "unit-ball"}
    assert str(Path(focuskit.__file__).parent).encode() not in Path("model.onnx").read_bytes()
