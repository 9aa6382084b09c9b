"""Naming and loading other people's models, and the focus profiles that plugins ship for them."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from focuskit.modality.checkpoint import ModelCard
from focuskit.support.errors import FocuskitError
from focuskit.verdict.profile import FocusProfile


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


def with_shipped_profiles(card: ModelCard, folder: Path, source: str) -> ModelCard:
    """The card with the profiles and defaults in `folder` for this repository, if they are for its layer."""
    for path in folder.glob("*.json"):
        shipped = json.loads(path.read_text(encoding="utf-8"))
        if (shipped["repository"], shipped["depth"]) == (source, card.arguments["depth"]):
            card.influence, card.policy = shipped["influence"], shipped["policy"]
            card.profiles = {name: FocusProfile(**profile) for name, profile in shipped["profiles"].items()}
    return card
