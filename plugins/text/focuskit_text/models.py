"""Text classifiers of the transformers library, as functions of token ids and a mask."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from focuskit.data.batch import close_up, full_mask
from focuskit.modality.transformer import Transformer

CHANGE, ATTENTION = "last change", "attention"
_QUERIES, _KEYS = (".q_lin", ".query"), (".k_lin", ".key")


class TextClassifier(Transformer):
    """From ids `(B, N)` without special tokens to logits. The text closes up over dropped tokens.

    Args:
        model: a transformers encoder with a head for sequence classification.
        before: the special ids that are put in front of every text, as `after` are put behind it.
        depth: the block, from 1, whose output is a token's features.
    """

    element_kind = "tokens"
    any_length = True
    elements_at_once = 512  # enough to keep the matmuls busy, and few enough that a part's texts are of like length

    def __init__(self, model: nn.Module, before: Sequence[int], after: Sequence[int], depth: int) -> None:
        super().__init__()
        self.model, self.before, self.after, self.depth = model, list(before), list(after), depth
        self.watched = [max(1, round(2 / 3 * self.model.config.num_hidden_layers))]  # grammar shows best there
        names = [name for name, _ in self.named_modules()]
        self._query, self._key = ([name for name in names if name.endswith(ends)][-1] for ends in (_QUERIES, _KEYS))
        words = self.model.get_input_embeddings()
        self.embedding_layer = next(name for name, layer in self.named_modules() if layer is words)
        self.arguments = {"config": self.model.config.to_dict(), "before": before, "after": after, "depth": depth}

    @property
    def layer_names(self) -> list[str]:
        """The watched block, what the last block adds to each token, and how its first token attends to each."""
        return [*super().layer_names, CHANGE, ATTENTION]

    def states(self, hidden: Sequence[Tensor], mask: Tensor) -> dict[str, Tensor]:
        # The last block's output holds little but the class, whereas its change shows what it made of a token.
        return super().states(hidden, mask) | {CHANGE: hidden[-1] - hidden[-2], ATTENTION: self._heed(hidden[-2], mask)}

    def _heed(self, states: Tensor, mask: Tensor) -> Tensor:
        """Each head's attention `(B, T, heads)` from the first token, as the root of its ratio to an even share.

        Fast attention kernels give no weights, so this one row of them is worked out again.
        """
        heads = self.model.config.num_attention_heads
        query = self.get_submodule(self._query)(states[:, :1]).unflatten(2, (heads, -1))
        keys = self.get_submodule(self._key)(states).unflatten(2, (heads, -1))
        lengths = mask.sum(dim=1)[:, None, None] + len(self.before) + len(self.after)
        beyond = torch.arange(states.shape[1], device=states.device)[:, None] >= lengths
        logits = (query * keys).sum(dim=3).float() / keys.shape[3] ** 0.5
        return (logits.masked_fill(beyond, -torch.inf).softmax(dim=1) * lengths).sqrt()

    def run(self, ids: Tensor, mask: Tensor | None, /, **outputs: bool) -> tuple[Any, Tensor]:
        mask, words = full_mask(ids, mask), self.model.get_input_embeddings()
        # The layer sees the text alone, so that gradients and baselines leave the special tokens be.
        before, after = (words.weight[special].expand(len(ids), -1, -1) for special in (self.before, self.after))
        present = nn.functional.pad(mask, (len(self.before), len(self.after)), value=True)
        vectors, attended = close_up(torch.cat([before, words(ids), after], dim=1), present)
        output = self.model(inputs_embeds=vectors, attention_mask=attended, **outputs)
        return output, (mask.cumsum(dim=1) + len(self.before) - 1).clamp(min=0)
