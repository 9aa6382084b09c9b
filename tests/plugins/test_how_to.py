"""The commands of docs/how-to/images-text-audio.md."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("focuskit_audio")

PAGE = (Path(__file__).parents[2] / "docs/how-to/images-text-audio.md").read_text(encoding="utf-8")
NAMED, OWN = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))


@pytest.mark.parametrize("line", NAMED)
def test_a_named_model_flags_nonsense(line, cli, tmp_path, monkeypatch):
    image = pytest.importorskip("PIL.Image")
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    image.fromarray(random.integers(0, 256, (256, 256, 3), np.uint8)).save("photo.jpg")
    Path("reviews.txt").write_text("a fine xkqzvw wqpzrt film jjqxkv .\n")
    soundfile.write("seven.wav", np.sin(np.arange(4000)), 8000)
    ran = cli(*shlex.split(line)[1:])
    if "Hugging Face cache" in ran.err:
        pytest.skip("the model has not been downloaded")
    assert ran.code == 0 and "but flagged" in ran.out, ran.err


def test_training_and_calibrating(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for folder in (Path(clips, label) for clips in ("clips", "new-clips") for label in ("1", "2")):
        folder.mkdir(parents=True)
        for number in range(10):
            wave = 0.5 * np.sin(int(folder.name) * np.arange(1500)) + 0.02 * random.standard_normal(1500)
            soundfile.write(folder / f"{number}.wav", wave, 8000)
    for line in OWN:
        ran = cli(*shlex.split(line)[1:])
        assert ran.code == 0, ran.err
    assert "beep" in ran.out
