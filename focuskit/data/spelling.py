"""Telling when two labels that people typed mean one class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_INVISIBLE = re.compile("[\x00-\x08\u200b\ufeff]")
_FLOAT = re.compile(r"-?\d+(\.\d+|(\.\d+)?e[-+]\d\d?)")
_MISSING = ("#n/a", "nan")
_MISSING_NUMBER = ("na", "n/a", "null", "none", "-", "?", "inf")


def label_name(text: str) -> str:
    """A label with its accents composed and its spaces plain, so that labels which look alike are alike."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def label_key(label: str) -> str:
    """What the spellings of a label share: `Cat.` is `cat`, and `1.0` is `1`."""
    key = unicodedata.normalize("NFKC", label_name(label)).casefold()
    key = key.strip('"').removesuffix(".") or key
    return str(int(float(key))) if _FLOAT.fullmatch(key) and float(key).is_integer() else key


def one_spelling(labels: Iterable[str]) -> dict[str, str]:
    """Each label of a table as its class is most often spelt, or empty if it stands for a missing value.

    Single letters keep their case, since `A` and `a` are two classes of handwriting.
    """
    counts = Counter(labels)
    keys = {label: label_key(label) for label in counts}
    numbered = [key.isdecimal() for key in keys.values() if key and key not in _MISSING + _MISSING_NUMBER]
    missing = _MISSING + _MISSING_NUMBER if numbered and all(numbered) else _MISSING
    usual: dict[str, str] = {}
    spelt = {}
    for label, _ in counts.most_common():
        key = keys[label]
        if key in missing:
            spelt[label] = ""
        elif key.isdecimal():
            spelt[label] = key
        else:
            spelt[label] = label_name(label) if len(key) == 1 else usual.setdefault(key, label_name(label))
    return spelt
