import json

import pytest


@pytest.fixture
def run_commands(cli, tmp_path):
    """Trains, calibrates, analyses and predicts through the command line; gives the last two results."""

    def run(architecture, data, file, epochs=1):
        trained, calibrated, out = tmp_path / "a.safetensors", tmp_path / "b.safetensors", tmp_path / "out.json"
        results = []
        for arguments in (
            ["refocus-train", "--arch", architecture, "--data", data, "--out", trained, "--epochs", epochs],
            ["calibrate", "--model", trained, "--data", data, "--out", calibrated, "--influence", "saliency"],
            ["analyze", "--model", calibrated, "--data", data, "--limit", 4, "--html", tmp_path / "page.html"],
            ["predict", file, "--model", calibrated, "--influence", "saliency", "--policy", "adaptive"],
        ):
            ran = cli(*arguments, "--json", out)
            assert ran.code == 0, ran.err
            results.append(json.loads(out.read_text()))
        return results[2], results[3]["predictions"]

    return run
