"""What plugins share when they wrap a classifier of the transformers library, which the core never imports."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from focuskit.data.batch import full_mask


class Transformer(nn.Module):
    """Logits, features and attention by element, for a subclass that knows how to run `model` on elements.

    Attributes:
        depth: the block, from 1, whose output is an element's features.
        watched: the blocks whose outputs the detectors read.
    """

    model: Any
    depth: int
    watched: Sequence[int]

    @property
    def layer_names(self) -> list[str]:
        """The names of the watched blocks."""
        return [f"block {block}" for block in self.watched]

    def run(self, elements: Tensor, mask: Tensor | None, /, **outputs: bool) -> tuple[Any, Tensor]:
        """The model's output, and each valid element's place `(B, N)` in the sequence that it saw."""
        raise NotImplementedError

    def forward(self, elements: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.run(elements, mask)[0].logits

    def logits_and_features(self, elements: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and features `(B, N, C)`."""
        output, places = self.run(elements, mask, output_hidden_states=True)
        return output.logits, output.hidden_states[self.depth].take_along_dim(places[..., None], dim=1)

    def logits_and_layers(self, elements: Tensor, mask: Tensor | None = None) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits, and features `(B, N, C)` at each of `layer_names` and after the block `depth`."""
        output, places = self.run(elements, mask, output_hidden_states=True)
        samples = torch.arange(len(places), device=places.device)[:, None]
        states = self.states(output.hidden_states, full_mask(elements, mask))
        return output.logits, {name: each[samples, places] for name, each in states.items()}

    def states(self, hidden: Sequence[Tensor], mask: Tensor) -> dict[str, Tensor]:
        """Each layer's rows `(B, T, C)` for the whole sequence, from the hidden states before and after every block."""
        return {f"block {block}": hidden[block] for block in self.watched} | {"features": hidden[self.depth]}

    def logits_and_attention(self, elements: Tensor, mask: Tensor) -> tuple[Tensor, Sequence[Tensor], Tensor]:
        """The logits, each block's attention, and the places. Only eager attention gives its weights."""
        usual = self.model.config._attn_implementation
        self.model.set_attn_implementation("eager")
        try:
            output, places = self.run(elements, mask, output_attentions=True)
        finally:
            self.model.set_attn_implementation(usual)
        return output.logits, output.attentions, places
