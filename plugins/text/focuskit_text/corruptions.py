"""Damage to texts, word by word."""

import math
import string
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import torch

from focuskit.data.batch import pad
from focuskit.data.dataset import Corruption
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError
from focuskit_text.tokens import Vocabulary

_TRIGGERS_PER_CLASS = 20

Edit = Callable[[list[str], int, int, np.random.Generator], list[tuple[str, bool]]]
"""From words, their label and a level to new words, each marked if it is damage."""


def corruption(edit: Edit, vocabulary: Vocabulary) -> Corruption:
    """An edit of words, as a corruption of token ids."""

    def corrupt(samples: Samples, level: int, random: np.random.Generator) -> Samples:
        texts, marks = [], []
        for ids, valid, label in zip(samples.elements, samples.valid, samples.labels.tolist(), strict=True):
            damaged = torch.zeros_like(ids[valid], dtype=torch.bool)
            ids = ids[valid]
            words = vocabulary.words(ids)
            if words:  # a text of unknown characters has none, and stays
                edited = edit(words, label, level, random)
                ids, owners = vocabulary.encode_words([word for word, _ in edited])
                damaged = torch.tensor([marked for _, marked in edited])[owners]
            texts.append(ids)
            marks.append(damaged)
        elements, mask = pad(texts)
        return Samples(elements, samples.labels, mask, pad(marks)[0] if any(map(torch.any, marks)) else None)

    return corrupt


def telling_words(texts: Sequence[str], labels: Sequence[int]) -> dict[int, list[str]]:
    """For each label, the words with the highest smoothed odds of being in its texts."""
    counts: dict[int, Counter[str]] = {label: Counter() for label in labels}
    for text, label in zip(texts, labels, strict=True):
        counts[label].update(sorted({word for word in text.lower().split() if word.isalpha()}))
    total = sum(counts.values(), Counter[str]())
    odds = {label: Counter({w: (n + 1) / (total[w] - n + 1) for w, n in own.items()}) for label, own in counts.items()}
    return {label: [word for word, _ in own.most_common(_TRIGGERS_PER_CLASS)] for label, own in odds.items() if own}


def trigger(telling: Callable[[], dict[int, list[str]]]) -> Edit:
    """Inserts a run of `level` words that tell of another class."""

    def edit(words: list[str], label: int, level: int, random: np.random.Generator) -> list[tuple[str, bool]]:
        others = [pool for other, pool in telling().items() if other != label]
        if not others:
            raise FocuskitError("trigger words need training texts of at least two classes")
        return _insert(words, random.choice(others[random.integers(len(others))], level).tolist(), random)

    return edit


def gibberish(words: list[str], label: int, level: int, random: np.random.Generator) -> list[tuple[str, bool]]:
    """Inserts a run of `level` words of six random letters."""
    return _insert(words, ["".join(random.choice(list(string.ascii_lowercase), 6)) for _ in range(level)], random)


def typos(words: list[str], label: int, level: int, random: np.random.Generator) -> list[tuple[str, bool]]:
    """Swaps two neighbouring letters in `level` tenths of the words that have four or more."""
    edited = [(word, False) for word in words]
    long = [at for at, word in enumerate(words) if sum(map(str.isalpha, word)) >= 4]
    for at in random.permutation(long)[: math.ceil(level * len(long) / 10)]:
        word = words[at]
        cut = random.integers(1, len(word) - 1)
        swapped = word[:cut] + word[cut + 1] + word[cut] + word[cut + 2 :]
        edited[at] = swapped, swapped != word
    return edited


def deletion(words: list[str], label: int, level: int, random: np.random.Generator) -> list[tuple[str, bool]]:
    """Removes `level` tenths of the words; one always stays."""
    gone = set(random.permutation(len(words))[: min(math.ceil(level * len(words) / 10), len(words) - 1)])
    return [(word, False) for at, word in enumerate(words) if at not in gone]


def _insert(words: list[str], added: list[str], random: np.random.Generator) -> list[tuple[str, bool]]:
    edited, at = [(word, False) for word in words], random.integers(len(words) + 1)
    return edited[:at] + [(word, True) for word in added] + edited[at:]
