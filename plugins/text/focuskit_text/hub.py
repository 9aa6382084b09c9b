"""Pretrained classifiers from the Hugging Face hub or a folder. transformers is imported on first use."""

import json
import sys
from pathlib import Path
from typing import Any

from focuskit.modality.pretrained import block_number, fetching, load_classifier
from focuskit.support.errors import FocuskitError
from focuskit_text.models import TextClassifier
from focuskit_text.tokens import Vocabulary

MODELS = {"distilbert-sst2": "distilbert/distilbert-base-uncased-finetuned-sst-2-english"}
BODY = "distilbert/distilbert-base-uncased"  # what `--arch distilbert` starts from
DEPTH = 1

_FAMILIES = ("distilbert", "bert", "roberta", "xlm-roberta")


def holds_text_model(source: str) -> bool:
    """Whether the model there is an encoder of a family that this plugin runs."""
    from huggingface_hub import hf_hub_download

    with fetching(source) as offline:
        local = Path(source, "config.json")
        path = local if local.is_file() else Path(hf_hub_download(source, local.name, local_files_only=offline))
        return json.loads(path.read_text(encoding="utf-8")).get("model_type") in _FAMILIES


def vocabulary(source: str) -> Vocabulary:
    """The tokenizer there."""
    from transformers import AutoConfig, AutoTokenizer

    with fetching(source) as offline:
        tokenizer = AutoTokenizer.from_pretrained(source, local_files_only=offline)
        config = AutoConfig.from_pretrained(source, local_files_only=offline)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise FocuskitError(f"{source} holds no tokenizer")
    unused = config.pad_token_id + 1 if "roberta" in config.model_type else 0  # its positions start after these
    most = config.max_position_embeddings - unused - tokenizer.num_special_tokens_to_add()
    return Vocabulary(tokenizer.backend_tokenizer.to_str(), most)


def load(source: str, words: Vocabulary, layer: str | None = None, num_classes: int | None = None) -> TextClassifier:
    """The classifier there; with `num_classes`, its body under a new head."""
    from transformers import AutoModelForSequenceClassification, logging

    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    head: dict[str, Any] = {} if num_classes is None else {"num_labels": num_classes, "ignore_mismatched_sizes": True}
    model = load_classifier(AutoModelForSequenceClassification, source, num_classes is None, **head)
    return TextClassifier(model, *words.specials(), block_number(layer, DEPTH, model.config.num_hidden_layers))


def architecture(num_classes: int, config: dict[str, Any] | None = None, **arguments: Any) -> TextClassifier:
    """A pretrained body to fine-tune or, given a checkpoint's arguments, the module for its weights."""
    from transformers import AutoConfig, AutoModelForSequenceClassification

    if config is None:
        return load(BODY, vocabulary(BODY), num_classes=num_classes)
    return TextClassifier(AutoModelForSequenceClassification.from_config(AutoConfig.for_model(**config)), **arguments)
