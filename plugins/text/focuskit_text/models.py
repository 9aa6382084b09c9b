"""Text classifiers of the transformers library, as functions of token ids and a mask."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from focuskit.batch import compact, full_mask


class TextClassifier(nn.Module):
    """From ids `(B, N)` without special tokens to logits. The text closes up over dropped tokens.

    Args:
        model: a transformers encoder with a head for sequence classification.
        before: the special ids that are put in front of every text, as `after` are put behind it.
        depth: the block, from 1, whose output is a token's features.
    """

    model: Any

    def __init__(self, model: nn.Module, before: Sequence[int], after: Sequence[int], depth: int) -> None:
        super().__init__()
        self.model, self.before, self.after, self.depth = model, list(before), list(after), depth
        words = self.model.get_input_embeddings()
        self.embedding_layer = next(name for name, layer in self.named_modules() if layer is words)
        self.arguments = {"config": self.model.config.to_dict(), "before": before, "after": after, "depth": depth}

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return self._run(ids, mask)[0].logits

    def logits_and_features(self, ids: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        output, places = self._run(ids, mask, output_hidden_states=True)
        return output.logits, output.hidden_states[self.depth].take_along_dim(places[..., None], dim=1)

    def logits_and_attention(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Sequence[Tensor], Tensor]:
        """For the `rollout` provider."""
        usual = self.model.config._attn_implementation
        self.model.set_attn_implementation("eager")
        try:
            output, places = self._run(ids, mask, output_attentions=True)
        finally:
            self.model.set_attn_implementation(usual)
        return output.logits, output.attentions, places

    def _run(self, ids: Tensor, mask: Tensor | None, **outputs: bool) -> tuple[Any, Tensor]:
        """The model's output, and each valid token's place in the sequence that it saw."""
        mask, words = full_mask(ids, mask), self.model.get_input_embeddings()
        # The layer sees the text alone, so that gradients and baselines leave the special tokens be.
        before, after = (words.weight[special].expand(len(ids), -1, -1) for special in (self.before, self.after))
        present = nn.functional.pad(mask, (len(self.before), len(self.after)), value=True)
        vectors, attended = compact(torch.cat([before, words(ids), after], dim=1), present)
        output = self.model(inputs_embeds=vectors, attention_mask=attended, **outputs)
        return output, (mask.cumsum(dim=1) + len(self.before) - 1).clamp(min=0)
