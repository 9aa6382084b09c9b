import json

import numpy as np
import pytest
import torch
from PIL import Image

pytest.importorskip("focuskit_image")

from focuskit_image import hub
from focuskit_image.modality import Images
from focuskit_image.patches import Framing, to_patches, to_pixels
from focuskit_image.rollout import rollout

from focuskit import FocuskitError, Verdict, open_data, open_model
from focuskit.influence import PROVIDERS, provider
from focuskit.testing import check_modality, check_provider


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Folders with a random ViT, a random ResNet and twelve photos."""
    import transformers

    root, labels = tmp_path_factory.mktemp("image"), {0: "red, crimson", 1: "green"}
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    for name, config in {
        "vit": transformers.ViTConfig(**sizes, image_size=96, initializer_range=0.2, id2label=labels),
        "resnet": transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, id2label=labels),
    }.items():
        transformers.AutoModelForImageClassification.from_config(config).save_pretrained(root / name)
        (root / name / "preprocessor_config.json").write_text(
            json.dumps({"image_mean": [0.5] * 3, "image_std": [0.4] * 3})
        )
    for number in range(12):
        (folder := root / "photos" / ["red", "green"][number % 2]).mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(number).integers(0, 128, (40, 50, 3), dtype=np.uint8)
        pixels[..., number % 2] += 127
        Image.fromarray(pixels).save(folder / f"{number}.png")
    return root


def opened(tiny, name):
    model = open_model(tiny / name, "cpu")
    return model, open_data(tiny / "photos", model.modality).split("test")


@pytest.mark.parametrize("name", ["vit", "resnet"])
def test_conformance(tiny, name):
    model, samples = opened(tiny, name)
    check_modality(Images(), tiny / "photos", model)
    for influence in [*PROVIDERS, "rollout"] if name == "vit" else ["argmax", "saliency"]:
        check_provider(provider(influence), model.network, samples)


@pytest.mark.parametrize("name", ["vit", "resnet"])
def test_an_unmasked_photo_gives_the_models_own_logits(tiny, name):
    model, samples = opened(tiny, name)
    expected = model.network.module.model((to_pixels(samples.elements) / 255 - 0.5) / 0.4).logits
    torch.testing.assert_close(model.network.module(samples.elements), expected, atol=1e-4, rtol=1e-4)


def test_the_vit_drops_tokens_and_keeps_their_positions(tiny):
    model, samples = opened(tiny, "vit")
    module, mask = model.network.module, torch.rand(len(samples), 36) < 0.5
    logits, attention, _ = module.logits_and_attention(samples.elements, mask)
    assert attention[0].shape[-1] == 1 + mask.sum(dim=1).max() < 37
    pixels = to_pixels(module.standardise(samples.elements))
    hidden = module.model(
        pixels, attention_mask=torch.nn.functional.pad(mask, (1, 0), value=True), output_hidden_states=True
    )
    torch.testing.assert_close(logits, hidden.logits, atol=1e-4, rtol=1e-4)
    features = module.logits_and_features(samples.elements, mask)[1]
    torch.testing.assert_close(features[mask], hidden.hidden_states[1][:, 1:][mask], atol=1e-4, rtol=1e-4)


def test_rollout_is_the_first_row_of_the_product():
    attention = torch.randn(3, 2, 4, 6, 6).softmax(dim=-1)
    first, second, third = (attention.mean(dim=2) + torch.eye(6)) / 2
    torch.testing.assert_close(rollout(list(attention)), (third @ second @ first)[:, 0])


def test_rollout_refuses_a_cnn(tiny):
    model, samples = opened(tiny, "resnet")
    with pytest.raises(FocuskitError, match="no attention"):
        model.refocuser("rollout")(samples.elements)


@pytest.mark.parametrize("name", ["adversarial", "paste", "sticker", "occlusion"])
def test_damage_is_marked_where_it_is(tiny, name):
    data = Images().open_data(str(tiny / "photos"))
    clean, damaged = data.split("test"), data.corrupted(name, 3)
    assert torch.equal((clean.elements != damaged.elements).flatten(2).any(dim=2), damaged.damaged)


def test_a_photo_reads_the_same_however_it_was_saved(tmp_path):
    grey = np.random.default_rng(0).integers(0, 256, (48, 64), dtype=np.uint8)
    photo, turned = Image.fromarray(grey), Image.Exif()
    turned[0x0112] = 6
    photo.convert("RGB").save(tmp_path / "plain.png")
    photo.convert("RGBA").save(tmp_path / "alpha.png")
    photo.convert("P").save(tmp_path / "palette.png")
    photo.convert("CMYK").save(tmp_path / "cmyk.tiff")
    photo.rotate(90, expand=True).save(tmp_path / "turned.png", exif=turned)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    expected = Framing().read(tmp_path / "plain.png")
    assert torch.equal(to_patches(to_pixels(expected[None]), 16)[0], expected)
    for path in tmp_path.glob("*.*"):
        assert torch.equal(Framing().read(path), expected), path.name
    (tmp_path / "cut.png").write_bytes((tmp_path / "plain.png").read_bytes()[:200])
    with pytest.raises(FocuskitError, match=r"cut\.png"):
        Framing().read(tmp_path / "cut.png")


def test_the_commands(tiny, run_commands, monkeypatch):
    monkeypatch.setitem(hub.MODELS, "resnet18", str(tiny / "resnet"))
    analysis, (prediction,) = run_commands("resnet18", tiny / "photos", tiny / "photos/red/0.png")
    assert analysis["classes"] == ["green", "red"] and len(analysis["corruptions"]) == 6
    assert 0 < len(prediction["kept"]) < len(prediction["influence"]) == 196


def test_fine_tuning_keeps_the_body_under_a_new_head(tiny, monkeypatch):
    monkeypatch.setitem(hub.MODELS, "vit", str(tiny / "vit"))
    model, samples = opened(tiny, "vit")
    logits, features = Images().build("vit", 5).eval().logits_and_features(samples.elements)
    assert logits.shape == (len(samples), 5)
    torch.testing.assert_close(features, model.network.module.logits_and_features(samples.elements)[1])


def test_a_wrong_layer_is_refused(tiny):
    with pytest.raises(FocuskitError, match="from 1 to 2"):
        open_model(tiny / "vit", layer="3")


def test_pretrained_resnet_knows_photos_and_flags_stickers(test_data, monkeypatch):
    monkeypatch.delenv("FOCUSKIT_OFFLINE")
    model = open_model("resnet18", "cpu")
    data = open_data(test_data / "images", model.modality)
    clean = data.split("test").sample(16, 0)
    result = model.refocuser()(clean.elements)
    assert (result.logits.argmax(dim=1) == model.labels_for(data)[clean.labels]).sum() >= 9
    assert (result.verdict == Verdict.IN).sum() >= 13
    assert (model.refocuser()(data.corrupt(clean, "sticker", 3).elements).verdict == Verdict.OVER).sum() >= 10
