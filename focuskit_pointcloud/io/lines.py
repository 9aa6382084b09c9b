"""Text files as lines that can be written back byte for byte."""

import codecs
import io
import re
from collections.abc import Iterable, Sequence

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit.support.files import encoding_of

_WINDOWS_NAN = re.compile(r"-?1\.#(IND|QNAN|SNAN|INF)\d*|-?nan\(\w*\)", re.IGNORECASE)


class Lines:
    """The lines of a file with their line ends. Bytes of another code page, as in a title, pass through."""

    def __init__(self, content: bytes) -> None:
        self.encoding = encoding_of(content)
        self.big_endian = content.startswith(codecs.BOM_UTF16_BE)
        self.text = content.decode(self.encoding, "surrogateescape")
        if "\0" in self.text[:4096].rstrip("\0"):
            raise FocuskitError("is binary, expected text")

    def split(self) -> list[str]:
        return split(self.text)

    def encode(self, lines: Iterable[str]) -> bytes:
        """Lines in the file's own encoding."""
        if self.big_endian:
            return codecs.BOM_UTF16_BE + "".join(lines).encode("utf-16-be")
        return "".join(lines).encode(self.encoding, "surrogateescape")


def split(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, this breaks at carriage returns and line feeds alone."""
    return io.TextIOWrapper(io.BytesIO(text.encode("utf-8", "surrogatepass")), "utf-8", "surrogatepass", "").readlines()


def standard_numbers(text: str) -> str:
    """Text of numbers alone, without the decimal commas and the spellings of NaN that C libraries print."""
    if "#" in text or "(" in text:
        text = _WINDOWS_NAN.sub("nan", text)
    return text.replace(",", ".")


def table(lines: Sequence[str], columns: int | None = None) -> np.ndarray:
    """Lines of equally many numbers, or their first `columns`, as `(N, columns)` float64."""
    if not lines:
        return np.empty((0, columns or 0))
    used = None if columns is None else range(columns)
    try:
        return np.loadtxt(lines, ndmin=2, usecols=used, comments=None)
    except ValueError:
        return np.loadtxt([standard_numbers(line) for line in lines], ndmin=2, usecols=used, comments=None)


def with_cell(line: str, delimiter: str, cell: object, replace: bool = False) -> str:
    """A line with one more cell at its end, or with that cell in place of its last."""
    text = line.rstrip("\r\n")
    start = text.rstrip() if delimiter == " " else text
    if replace:
        start = re.sub(r"\W\w*$", "", start)
    return f"{start}{delimiter}{cell}{line[len(text) :]}"
