"""Text classifiers of the transformers library, as functions of token ids and a mask."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from focuskit.data.batch import close_up, full_mask
from focuskit.modality.transformer import Transformer


class TextClassifier(Transformer):
    """From ids `(B, N)` without special tokens to logits. The text closes up over dropped tokens.

    Args:
        model: a transformers encoder with a head for sequence classification.
        before: the special ids that are put in front of every text, as `after` are put behind it.
        depth: the block, from 1, whose output is a token's features.
    """

    element_kind = "tokens"

    def __init__(self, model: nn.Module, before: Sequence[int], after: Sequence[int], depth: int) -> None:
        super().__init__()
        self.model, self.before, self.after, self.depth = model, list(before), list(after), depth
        blocks = self.model.config.num_hidden_layers
        # Grammar shows best about two thirds of the way up. The last block holds little but the class.
        self.watched = sorted({max(1, round(share * blocks)) for share in (2 / 3, 5 / 6)})
        words = self.model.get_input_embeddings()
        self.embedding_layer = next(name for name, layer in self.named_modules() if layer is words)
        self.arguments = {"config": self.model.config.to_dict(), "before": before, "after": after, "depth": depth}

    def run(self, ids: Tensor, mask: Tensor | None, /, **outputs: bool) -> tuple[Any, Tensor]:
        mask, words = full_mask(ids, mask), self.model.get_input_embeddings()
        # The layer sees the text alone, so that gradients and baselines leave the special tokens be.
        before, after = (words.weight[special].expand(len(ids), -1, -1) for special in (self.before, self.after))
        present = nn.functional.pad(mask, (len(self.before), len(self.after)), value=True)
        vectors, attended = close_up(torch.cat([before, words(ids), after], dim=1), present)
        output = self.model(inputs_embeds=vectors, attention_mask=attended, **outputs)
        return output, (mask.cumsum(dim=1) + len(self.before) - 1).clamp(min=0)
