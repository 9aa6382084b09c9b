"""Text as token ids `(N,)`. Special tokens are the model's business and never among them."""

from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from focuskit.support.errors import FocuskitError

if TYPE_CHECKING:
    from tokenizers import Tokenizer


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer in its JSON form, and the most tokens that its model takes."""

    tokenizer: str
    most_tokens: int

    @property
    def _tokenizer(self) -> "Tokenizer":
        return _parsed(self.tokenizer)

    def encode(self, text: str) -> Tensor:
        """A text's ids. One that is empty or too long is refused."""
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        if not 0 < len(ids) <= self.most_tokens:
            raise FocuskitError(
                f"the text {text[:40]!r} has {len(ids)} tokens; the model takes 1 to {self.most_tokens}"
            )
        return torch.tensor(ids)

    def encode_words(self, words: list[str]) -> tuple[Tensor, Tensor]:
        """The ids of words joined by spaces, cut to what the model takes, and the word of each."""
        encoding = self._tokenizer.encode(" ".join(words), add_special_tokens=False)
        word_ends = torch.tensor([len(word) + 1 for word in words]).cumsum(0)
        owners = torch.searchsorted(word_ends, torch.tensor([end for _, end in encoding.offsets]))
        return torch.tensor(encoding.ids)[: self.most_tokens], owners[: self.most_tokens]

    def words(self, ids: Tensor) -> list[str]:
        """The words that these ids spell."""
        return self._tokenizer.decode(ids.tolist()).split()

    def pieces(self, ids: Tensor) -> list[str]:
        """Each token's text, with a space in front if it starts a word."""
        tokens, decode = ids.tolist(), partial(self._tokenizer.decode, skip_special_tokens=False)
        return [decode(tokens[:1])] + [decode(pair).removeprefix(decode(pair[:1])) for pair in pairwise(tokens)]

    def specials(self) -> tuple[list[int], list[int]]:
        """The ids that the model expects before and after a text."""
        encoding = self._tokenizer.encode("a")
        own = [at for at, special in enumerate(encoding.special_tokens_mask) if not special]
        return encoding.ids[: own[0]], encoding.ids[own[-1] + 1 :]


@lru_cache(maxsize=4)
def _parsed(description: str) -> "Tokenizer":
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(description)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text
    return tokenizer
