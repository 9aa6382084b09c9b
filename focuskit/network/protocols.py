"""What a module may offer to focuskit. All of it is optional: any other module is probed.

A module that has `logits_and_features` or `logits_and_layers` is called directly. It takes
elements `(B, N, ...)` and a boolean mask `(B, N)`, or no mask if all are valid, and gives logits.
The elements are a copy, which it may overwrite.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol, runtime_checkable

from torch import Tensor

Kind = Literal["points", "set", "sequence", "image", "tokens", "graph"]


@runtime_checkable
class OffersFeatures(Protocol):
    """A module that knows where its elements' features are."""

    def logits_and_features(self, elements: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Give the logits `(B, classes)`, and the features `(B, N, C)` that influence is read from."""


@runtime_checkable
class OffersLayers(Protocol):
    """A module that gives several layers' features from one pass."""

    layer_names: Sequence[str]  # from shallow to deep

    def logits_and_layers(self, elements: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Mapping[str, Tensor]]:
        """Give the logits, and features `(B, N, C)` for each of `layer_names`.

        Under the key `features`, it also gives what `logits_and_features` would, so that one pass serves both.
        """


@runtime_checkable
class OffersMembers(Protocol):
    """A module whose answer is a vote, and whose voters are each trained."""

    def member_logits(self, elements: Tensor, mask: Tensor | None = None) -> Tensor:
        """Give each voter's logits, `(B, members, classes)`."""


@runtime_checkable
class OffersAttention(Protocol):
    """A transformer that gives its attention weights."""

    def logits_and_attention(self, elements: Tensor, mask: Tensor) -> tuple[Tensor, Sequence[Tensor], Tensor]:
        """Give the logits, each block's attention `(B, heads, T, T)`, and each element's place `(B, N)` in `T`."""


class Declares(Protocol):
    """Attributes that a module may set, each on its own.

    Attributes:
        element_kind: what its elements are.
        element_grid: the rows and columns in which its elements lie, if they are the patches of an image.
        min_elements: the fewest elements that it runs on.
        embedding_layer: the submodule that turns integer elements into vectors. Gradients are taken there.
        arguments: what its constructor needs beside the number of classes. A checkpoint stores them.
        reentrant: inference changes no state and draws nothing at random, so a batch may be split among threads.
        elements_at_once: how many elements of a batch a CPU runs through it at a time. The default, 4,096, keeps
            about 1,000 channels in the cache.
        any_length: the padding behind a sample's last valid element may be cut off. It is heeded if the module
            gives its own features.
    """

    element_kind: Kind
    element_grid: tuple[int, int]
    min_elements: int
    embedding_layer: str
    arguments: Mapping[str, object]
    reentrant: bool
    elements_at_once: int
    any_length: bool
