"""The how-tos on other models and modalities."""

import json
from pathlib import Path

import numpy as np
import pytest

from focuskit.influence import provider


def test_wrapping_a_model(follow):
    names = follow("docs/how-to/wrap-your-model.md").names
    assert names["refocuser"](names["batch"]).focus.argmax() == 0
    assert names["again"](names["batch"]).flagged[0] and str(names["refocuser"].policy) == "auto"
    assert isinstance(provider("largest"), names["LargestFeature"])


def test_adding_a_modality(follow):
    random = np.random.default_rng(0)
    for axis, label in enumerate(["walk", "run", "sit"]):
        Path("recordings", label).mkdir(parents=True)
        for number in range(60):
            values = 0.3 * random.standard_normal((random.choice([48, 64]), 3))
            values[:, axis] += 2 * np.sin(np.arange(len(values)))
            np.save(f"recordings/{label}/{number}.npy", values)
    printed = follow("docs/how-to/add-a-modality.md").printed
    assert len(Path("focuskit_series.py").read_text().splitlines()) < 50
    assert "walk" in printed[-1].replace("recordings/walk", "")
    analysis = json.loads(Path("analysis.json").read_text())
    assert analysis["refocused"]["clean_accuracy"] > 0.9
    assert analysis["refocused"]["corrupted_accuracy"] > analysis["plain"]["corrupted_accuracy"] + 0.2


def test_images_text_and_audio(follow):
    for plugin in ("focuskit_audio", "focuskit_image", "focuskit_text"):
        pytest.importorskip(plugin)
    import soundfile
    from PIL import Image

    random = np.random.default_rng(0)
    Image.fromarray(random.integers(0, 256, (256, 256, 3), np.uint8)).save("photo.jpg")
    Path("reviews.txt").write_text("a fine xkqzvw wqpzrt film jjqxkv .\n")
    soundfile.write("seven.wav", np.sin(np.arange(4000)), 8000)
    for folder in (Path(clips, label) for clips in ("clips", "new-clips") for label in ("1", "2")):
        folder.mkdir(parents=True)
        for number in range(10):
            wave = 0.5 * np.sin(int(folder.name) * np.arange(1500)) + 0.02 * random.standard_normal(1500)
            soundfile.write(folder / f"{number}.wav", wave, 8000)
    *predicted, _, _, analysed = follow("docs/how-to/images-text-audio.md").printed
    assert predicted and all("but flagged" in each for each in predicted) and "beep" in analysed
