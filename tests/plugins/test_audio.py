import numpy as np
import pytest
import torch

pytest.importorskip("focuskit_audio")

import soundfile
from focuskit_audio.edits import heaviest_run
from focuskit_audio.frames import read_frames
from focuskit_audio.modality import Sounds

from focuskit import FocuskitError, analyze, open_data, open_model
from focuskit.influence import PROVIDERS, provider
from focuskit.testing import check_modality, check_provider


def tone(pitch, seconds=0.4, rate=8000):
    time = np.arange(round(seconds * rate)) / rate
    return 0.5 * np.sin(2 * np.pi * pitch * time) * np.sin(np.pi * time / seconds)


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    for label, pitch in {"low": 300, "high": 2000}.items():
        (root / label).mkdir()
        for number in range(12):
            wave = tone(pitch + 10 * number, 0.3 + number / 50)
            soundfile.write(root / label / f"{number}.wav", wave + 0.01 * random.standard_normal(len(wave)), 8000)
    return root


def test_conformance(tones):
    check_modality(Sounds(), tones)
    network, samples = open_model("digits", "cpu").network, Sounds().open_data(str(tones)).split("test")
    for name in PROVIDERS:
        check_provider(provider(name), network, samples)


def test_the_commands(tones, run_commands):
    analysis, (prediction,) = run_commands("frame-net", tones, tones / "high/0.wav", epochs=15)
    assert analysis["plain"]["clean_accuracy"] == 1
    assert prediction["refocused"]["label"] == "high"


def test_rate_channels_and_format_do_not_matter(tmp_path):
    soundfile.write(tmp_path / "mono.wav", tone(440), 8000)
    soundfile.write(tmp_path / "stereo.flac", np.stack([tone(440, rate=44100)] * 2, axis=1), 44100, "PCM_24")
    torch.testing.assert_close(
        read_frames(tmp_path / "stereo.flac"), read_frames(tmp_path / "mono.wav"), atol=2e-3, rtol=0
    )


def test_volume_does_not_matter_and_silence_is_classified(tones):
    module, frames = open_model("digits", "cpu").network.module, read_frames(tones / "low/3.wav")[None]
    torch.testing.assert_close(module(frames / 100), module(frames), atol=1e-3, rtol=0)
    assert module(frames * 0).isfinite().all()


@pytest.mark.parametrize(
    ("wave", "cause"), [([0.1] * 100, "lasts"), ([0.1] * 488_000, "lasts"), ([np.nan] * 800, "NaN")]
)
def test_a_bad_clip_is_refused(tmp_path, wave, cause):
    soundfile.write(tmp_path / "clip.wav", wave, 8000, "FLOAT")
    with pytest.raises(FocuskitError, match=cause):
        read_frames(tmp_path / "clip.wav")


def test_a_file_that_is_no_sound_is_refused(tmp_path):
    (tmp_path / "clip.wav").write_text("words")
    with pytest.raises(FocuskitError, match="as sound"):
        read_frames(tmp_path / "clip.wav")


def test_the_shipped_model_knows_spoken_digits(test_data):
    data = open_data(test_data / "audio", Sounds())
    assert (len(data.items["train"]), len(data.items["test"])) == (900, 300)
    assert analyze("digits", data, corruptions=[]).refocused.clean_accuracy > 0.93


def test_the_shipped_model_flags_a_beep_and_cuts_it_out(test_data):
    model = open_model("digits", "cpu")
    data = open_data(test_data / "audio", model.modality)
    clean = data.split("test").sample(100, 0)
    beeping = data.corrupt(clean, "beep", 3)
    before, after = (model.refocuser()(each.elements, each.valid) for each in (clean, beeping))
    assert before.flagged.float().mean() < 0.15 and after.flagged.float().mean() > 0.8
    dropped = beeping.valid & ~after.kept
    assert (dropped & beeping.damaged).sum() > 0.6 * max(dropped.sum(), beeping.damaged.sum())


def test_the_heaviest_run_bridges_a_dip():
    values = torch.tensor([[1.0, -3, 2, -1, 2, -1], [-1, -1, -1, -1, -1, -1]])
    assert heaviest_run(values).int().tolist() == [[0, 0, 1, 1, 1, 0], [0] * 6]
