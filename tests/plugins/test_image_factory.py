"""A user's own image model, from a factory."""

import sys

import numpy as np
import pytest
import torch
from PIL import Image

from focuskit import FocuskitError, open_model
from focuskit.predict import predict

SOURCE = """
import torch
from tests.network.zoo import convolutions

def plain():
    torch.manual_seed(0)
    return convolutions()

def configured():
    module = plain()
    module.pretrained_cfg = {"input_size": (3, 32, 32), "mean": (0.5,) * 3, "std": (0.2,) * 3, "crop_pct": 1.0}
    return module
"""


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    (tmp_path / "photo_nets.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("photo.png")
    yield torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
    sys.modules.pop("photo_nets", None)


@pytest.mark.parametrize("influence", [None, "saliency"])
def test_a_photo_is_prepared_as_the_models_own_settings_say(photo, influence):
    prediction = predict("photo.png", "photo_nets:configured", influence=influence, views=True).predictions[0]
    expected = sys.modules["photo_nets"].plain().eval()((photo - 0.5) / 0.2).softmax(dim=1).max()
    assert prediction.plain.probability == pytest.approx(expected.item(), abs=1e-6)
    assert len(prediction.influence) == 256


def test_a_named_layer_gives_its_map_to_the_patches(photo):
    model = open_model("photo_nets:configured", layer="0")
    patches = model.modality.read_input("photo.png", model.card).elements[None]
    features = model.network.logits_and_features(*model.network.split(patches))[1]
    torch.testing.assert_close(features, model.network.module.model[0]((photo - 0.5) / 0.2).flatten(2).mT)


def test_an_unknown_model_is_given_photos_only_when_the_user_says_how():
    assert "input=image" in predict("photo.png", "photo_nets:plain").failures[0].error
    assert predict("photo.png", "photo_nets:plain,input=image,size=32,mean=0.5,std=0.2/0.2/0.3").predictions
    with pytest.raises(FocuskitError, match="cannot read mean"):
        open_model("photo_nets:plain,input=image,mean=1/2")
