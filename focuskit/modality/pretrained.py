"""Naming and loading other people's models, and the calibrations that plugins ship for them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from focuskit.modality.checkpoint import ModelCard, read_checkpoint, write_tensors
from focuskit.support.errors import FocuskitError

_CALIBRATION = ("influence", "policy", "profiles", "panel", "evidence")


def repository(name: str, short_names: Mapping[str, str]) -> str | None:
    """The hub repository or local folder that `--model` names: a short name, `hf:ORG/NAME` or a path."""
    if name in short_names or name in short_names.values():
        return short_names.get(name, name)
    if name.startswith("hf:"):
        return name.removeprefix("hf:")
    return name if (Path(name) / "config.json").is_file() else None


@contextmanager
def fetching(source: str) -> Iterator[bool]:
    """Turns a failed load into one line. Gives whether only local files may be used."""
    offline = bool(os.environ.get("FOCUSKIT_OFFLINE"))
    try:
        yield offline
    except FocuskitError:
        raise
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
        if offline and not Path(source).is_dir():
            cause = "it is not in the Hugging Face cache, and FOCUSKIT_OFFLINE is set"
        raise FocuskitError(f"cannot load {source}: {cause}") from None


def load_classifier(auto_class: Any, source: str, trained: bool, **options: Any) -> Any:
    """The safetensors weights there as float32, through a transformers auto class. A `trained` one has a head."""
    with fetching(source) as offline:
        model, report = auto_class.from_pretrained(
            source, local_files_only=offline, use_safetensors=True, dtype="float32", output_loading_info=True, **options
        )
    if trained and report["missing_keys"]:
        raise FocuskitError(f"{source} is not a trained classifier: it lacks {min(report['missing_keys'])}")
    return model


def block_number(layer: str | None, default: int, count: int) -> int:
    """The block, from 1 to `count`, that `--layer` names."""
    if layer is None:
        return min(default, count)
    if not layer.isdecimal() or not 1 <= int(layer) <= count:
        raise FocuskitError(f"the layer of this model is a block's number from 1 to {count}, got {layer!r}")
    return int(layer)


def with_shipped_calibration(card: ModelCard, folder: Path, source: str, short_names: Mapping[str, str]) -> ModelCard:
    """The card with the calibration and defaults that `folder` has for this repository, if they are for its layer."""
    for name, known in short_names.items():
        path = folder / f"{name}.safetensors"
        stored = read_checkpoint(path) if known == source and path.is_file() else None
        if stored is not None and stored[1].arguments["depth"] == card.arguments["depth"]:
            return card.model_copy(update={field: getattr(stored[1], field) for field in _CALIBRATION})
    return card


def ship_calibration(card: ModelCard, path: Path) -> None:
    """Write what `with_shipped_calibration` reads: a checkpoint without weights, classes or tokenizer."""
    bare = {"arguments": {"depth": card.arguments["depth"]}, "classes": [], "convention": {}}
    write_tensors(path, {}, card.model_copy(update=bare))
