"""What focuskit's own plugins provide, so that asking for a missing one names its install command."""

from importlib.metadata import distributions
from pathlib import PurePath

# Modalities, models, architectures, providers and file suffixes.
_PROVIDED = {
    "image": "image vit resnet resnet18 rollout .jpg .jpeg .png google/vit-base-patch16-224 timm/resnet18.a1_in1k",
    "text": "text distilbert distilbert-sst2 distilbert/distilbert-base-uncased-finetuned-sst-2-english .tsv",
    "models": "dgcnn dgcnn-refocused hardened",
    "audio": "audio digits frame-net .wav .flac .ogg .mp3",
}


def install_hint(name: object) -> str:
    """The end of an error message about a name or file that a missing plugin would know; else empty."""
    for plugin, provided in _PROVIDED.items():
        known = {str(name), PurePath(str(name)).suffix.lower()} & set(provided.split())
        if known and not any(distributions(name=f"focuskit-{plugin}")):
            return f"; it needs a plugin: pip install focuskit-{plugin} (in a checkout: pip install ./plugins/{plugin})"
    return ""
