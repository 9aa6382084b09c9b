"""Pretrained classifiers from the Hugging Face hub or a folder. transformers is imported on first use."""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import safetensors.torch

from focuskit.modality.checkpoint import load_weights
from focuskit.modality.pretrained import block_number, fetching, load_classifier
from focuskit_image.models import FAMILIES, PatchClassifier

MODELS = {"vit": "google/vit-base-patch16-224", "resnet18": "timm/resnet18.a1_in1k"}
DEPTH = 1  # later blocks mix the patches, and locate damage less well

_TIMM_RESNETS = {"resnet18": [2, 2, 2, 2], "resnet34": [3, 4, 6, 3]}
_TIMM_KEYS = (
    (r"^conv1", "resnet.embedder.embedder.convolution"),
    (r"^bn1", "resnet.embedder.embedder.normalization"),
    (r"^fc", "classifier.1"),
    (r"^layer(\d)", lambda found: f"resnet.encoder.stages.{int(found[1]) - 1}.layers"),
    (r"\.conv(\d)", lambda found: f".layer.{int(found[1]) - 1}.convolution"),
    (r"\.bn(\d)", lambda found: f".layer.{int(found[1]) - 1}.normalization"),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
)


def family(source: str) -> str | None:
    """The key in `FAMILIES` of the model there, or None if it is of another kind."""
    config = _json(source, "config.json")
    kind = "resnet" if config.get("architecture") in _TIMM_RESNETS else config.get("model_type")
    return kind if kind in FAMILIES else None


def load(source: str, layer: str | None = None, num_classes: int | None = None) -> PatchClassifier:
    """The classifier there; with `num_classes`, its body under a new head."""
    from transformers import AutoModelForImageClassification, logging

    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    config = _json(source, "config.json")
    if "pretrained_cfg" in config:
        model, mean, std = _timm_resnet(source, config), *(config["pretrained_cfg"][key] for key in ("mean", "std"))
    else:
        mean, std = (_json(source, "preprocessor_config.json")[key] for key in ("image_mean", "image_std"))
        model = load_classifier(AutoModelForImageClassification, source, num_classes is None)
    if num_classes is not None:
        body, model = model.base_model, _untrained(model.config.to_dict(), num_classes)
        model.base_model.load_state_dict(body.state_dict())
    kind = model.config.model_type
    blocks = model.config.num_hidden_layers if kind == "vit" else len(model.config.depths)
    return FAMILIES[kind](model, mean, std, block_number(layer, DEPTH, blocks))


def architecture(
    name: str, num_classes: int, config: dict[str, Any] | None = None, **arguments: Any
) -> PatchClassifier:
    """A pretrained body to fine-tune or, given a checkpoint's arguments, the module for its weights."""
    if config is None:
        return load(MODELS[name], num_classes=num_classes)
    return FAMILIES[config["model_type"]](_untrained(config, num_classes), **arguments)


def class_names(module: PatchClassifier) -> list[str]:
    """Each class's first synonym. ImageNet has two cranes, so names that repeat get their number."""
    names = [name.split(",")[0] for _, name in sorted(module.model.config.id2label.items())]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} {number}" for number, name in enumerate(names)]


def _untrained(config: dict[str, Any], num_classes: int) -> Any:
    from transformers import AutoConfig, AutoModelForImageClassification

    settings = {key: value for key, value in config.items() if key not in ("id2label", "label2id")}
    return AutoModelForImageClassification.from_config(AutoConfig.for_model(**settings, num_labels=num_classes))


def _timm_resnet(source: str, config: dict[str, Any]) -> Any:
    """timm needs torchvision, so its weights go into the same network as transformers builds it."""
    shape = {
        "layer_type": "basic",
        "depths": _TIMM_RESNETS[config["architecture"]],
        "hidden_sizes": [64, 128, 256, 512],
    }
    model, weights = _untrained({"model_type": "resnet", **shape}, config["num_classes"]), {}
    for key, weight in safetensors.torch.load_file(_file(source, "model.safetensors")).items():
        for pattern, replacement in _TIMM_KEYS:
            key = re.sub(pattern, replacement, key)
        weights[key] = weight
    load_weights(model, weights, source)
    if "label_names" in config:
        model.config.id2label = dict(enumerate(config["label_names"]))
    elif config["num_classes"] == 1000:  # timm's files leave ImageNet's names out
        model.config.id2label = {int(at): name for at, name in _json(MODELS["vit"], "config.json")["id2label"].items()}
    return model


def _file(source: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    with fetching(source) as offline:
        return (
            Path(source, name)
            if Path(source).is_dir()
            else Path(hf_hub_download(source, name, local_files_only=offline))
        )


def _json(source: str, name: str) -> dict[str, Any]:
    with fetching(source):
        return json.loads(_file(source, name).read_text(encoding="utf-8"))
