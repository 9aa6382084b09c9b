"""The parts of a LAS or LAZ file as bytes, so that a rewrite changes only what follows from the points.

laspy's writer refuses version 1.0 and text that is not ASCII, and drops or rewords some records.
"""

import io
import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import lazrs
import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io.scan import check_complete, check_count, check_size

LASZIP = (b"laszip encoded", 22204)
EXTRA_BYTES = (b"LASF_Spec", 4)
_WAVEFORMS = (b"LASF_Spec", 65535)
_STANDARD_SIZES = (20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67)
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
_STANDARD_ERROR = threading.Lock()


@dataclass(frozen=True)
class Record:
    """A variable-length record, extended or not."""

    reserved: bytes
    user: bytes
    number: int
    description: bytes
    data: bytes

    @property
    def key(self) -> tuple[bytes, int]:
        return self.user.partition(b"\0")[0], self.number

    def pack(self, length: str) -> bytes:
        head = struct.pack(
            f"<2s16sH{length}32s", self.reserved, self.user, self.number, len(self.data), self.description
        )
        return head + self.data


@dataclass
class LasFile:
    """The header, the records before and after the points, the bytes between, and the points `(N, size)` uint8."""

    header: bytes
    records: list[Record]
    gap: bytes
    points: np.ndarray
    extended: list[Record]
    surplus: bool = False  # whether the file holds more points than it declares

    @property
    def point_format(self) -> int:
        return self.header[104] & 0x3F

    @property
    def extra_size(self) -> int:
        """The number of bytes in a point beyond those of its format."""
        return self.points.shape[1] - _STANDARD_SIZES[self.point_format]

    def find(self, key: tuple[bytes, int]) -> bytes:
        """The data of the record with this user and number, or no bytes."""
        return next((record.data for record in self.records + self.extended if record.key == key), b"")

    def with_byte(self, name: str, described: int, values: np.ndarray) -> "LasFile":
        """The file with one more byte in each point. Its records describe `described` of the extra bytes so far."""
        fields, unknown = self.find(EXTRA_BYTES) if described else b"", self.extra_size - described
        if unknown:
            fields += struct.pack("<2xBB32s156x", 0, unknown, b"ExtraBytes")
        fields += struct.pack("<2xBB32s156x", 1, 0, name.encode())
        records = [record for record in self.records if record.key != EXTRA_BYTES]
        records.append(Record(b"", *EXTRA_BYTES, b"Extra Bytes Record", fields))
        extended = [record for record in self.extended if record.key != EXTRA_BYTES]
        return replace(self, records=records, extended=extended, points=np.column_stack([self.points, values]))

    def summarise(self, coordinates: np.ndarray, returns: np.ndarray) -> None:
        """Put into the header the counts and the bounds of `(N, 3)` coordinates with `(N,)` return numbers."""
        header, counts = bytearray(self.header), np.bincount(returns, minlength=16)[1:16].tolist()
        if header[25] < 4 or any(header[107:111]):
            struct.pack_into("<6I", header, 107, len(returns), *counts[:5])
        if header[25] >= 4:
            struct.pack_into("<16Q", header, 247, len(returns), *counts)
        if len(returns):
            bounds = [bound for values in coordinates.T for bound in (values.max(), values.min())]
            struct.pack_into("<6d", header, 179, *bounds)
        self.header = bytes(header)

    def pack(self, compressed: bool) -> bytes:
        records, header = list(self.records), bytearray(self.header)
        if compressed:
            laszip = lazrs.LazVlr.new_for_compression(self.point_format, self.extra_size)
            records.append(Record(b"", *LASZIP, b"http://laszip.org", bytes(laszip.record_data())))
        file = io.BytesIO()
        file.write(b"".join([header, *(record.pack("H") for record in records), self.gap]))
        point_format = self.point_format | (0x80 if compressed else 0)
        struct.pack_into("<IIBH", header, 96, file.tell(), len(records), point_format, self.points.shape[1])
        if compressed:
            compressor = lazrs.ParLasZipCompressor(file, laszip)
            compressor.compress_many(self.points.reshape(-1))
            compressor.done()
            file.seek(0, os.SEEK_END)
        else:
            file.write(self.points.tobytes())
        if header[25] >= 4:
            struct.pack_into("<QI", header, 235, file.tell() if self.extended else 0, len(self.extended))
        for record in self.extended:
            if record.key == _WAVEFORMS or header[25] == 3:
                struct.pack_into("<Q", header, 227, file.tell())
            file.write(record.pack("Q"))
        file.seek(0)
        file.write(header)
        return file.getvalue()


def parse(content: bytes) -> LasFile:
    """The parts of a file, with its points decompressed."""
    if not content.startswith(b"LASF"):
        raise FocuskitError("not a LAS file, since it does not start with 'LASF'")
    check_complete(len(content), 227, "header bytes")
    header_size, start, record_count, point_format, size, count = struct.unpack_from("<HIIBHI", content, 94)
    check_complete(len(content), max(start, header_size), "header bytes")
    records, end = _records(content[:start], header_size, record_count, "H")
    first_extended, extended_count = len(content), 0
    if content[25] >= 4:
        first_extended, extended_count, long_count = struct.unpack_from("<QIQ", content, 235)
        count = long_count or count
    elif content[25] == 3 and content[6] & 2 and any(content[227:235]):  # waveforms within the file
        first_extended, extended_count = int.from_bytes(content[227:235], "little"), 1
    check_count(count)
    check_size(count * size)
    laszip = [record.data for record in records if record.key == LASZIP]
    if point_format & 0xC0:
        points = _decompress(content, start, count, size, laszip[0])
    else:
        check_complete((len(content) - start) // size, count)
        points = np.frombuffer(content, np.uint8, count * size, start)
    extended, _ = _records(content, first_extended, extended_count, "Q")
    records = [record for record in records if record.key != LASZIP]
    stored = 0 if point_format & 0xC0 else ((first_extended if extended else len(content)) - start) // size
    header, gap = content[:header_size], content[end:start]
    return LasFile(header, records, gap, points.reshape(count, size), extended, stored > count)


def _records(content: bytes, at: int, count: int, length: str) -> tuple[list[Record], int]:
    """The records that start at a byte, and the byte after them. `length` is the struct code of their lengths."""
    head, records = struct.Struct(f"<2s16sH{length}32s"), list[Record]()
    while len(records) < count and at + head.size <= len(content):
        reserved, user, number, size, description = head.unpack_from(content, at)
        if at + head.size + size > len(content):
            break
        at += head.size + size
        records.append(Record(reserved, user, number, description, content[at - size : at]))
    if length == "Q":  # the count of those before the points is often too high, and their end is known without it
        check_complete(len(records), count, "extended records")
    return records, at


def _decompress(content: bytes, start: int, count: int, size: int, laszip: bytes) -> np.ndarray:
    points = np.empty(count * size, np.uint8)
    if not count:
        return points
    compressor = int.from_bytes(laszip[:2], "little")
    with _panics_as_errors():
        if lazrs.LazVlr(laszip).item_size() != size:
            raise FocuskitError("damaged, since its header and its compression disagree on the size of a point")
        if compressor == 1:  # early files are one stream, which lazrs reads only as a chunk
            laszip = struct.pack("<H10sI", 2, laszip[2:12], count) + laszip[16:]
            body, chunks = content[start:], [(count, len(content) - start)]
        else:
            body, chunks = content[start + 8 :], _chunks(content, start, count, laszip)
        if compressor == 3:
            _check_layers(body, chunks, size, content[104] & 0x3F)
        lazrs.decompress_points_with_chunk_table(body, laszip, points, chunks)
    return points


def _chunks(content: bytes, start: int, count: int, laszip: bytes) -> list[tuple[int, int]]:
    """The points and the bytes of each chunk. lazrs ends the process if a table asks for more memory than there is."""
    table = int.from_bytes(content[start : start + 8], "little", signed=True)
    if table == -1:  # written to a stream, with the place at the end
        table = int.from_bytes(content[-8:], "little", signed=True)
    check_complete(len(content), table + 8, "compressed bytes")
    if table <= start or int.from_bytes(content[table + 4 : table + 8], "little") > count + 1:
        raise FocuskitError("damaged, since its table of chunks is missing or too long")
    file, chunks, left = io.BytesIO(content), [], count
    file.seek(start)
    for points, size in lazrs.read_chunk_table(file, lazrs.LazVlr(laszip)):
        if points and left:
            chunks.append((min(points, left), size))
            left -= chunks[-1][0]
    check_complete(count - left, count)
    check_complete(table - start - 8, sum(size for _, size in chunks), "compressed bytes")
    return chunks


def _check_layers(body: bytes, chunks: list[tuple[int, int]], size: int, point_format: int) -> None:
    """A chunk holds its first point, a count and the size of each layer, for which lazrs sets memory aside."""
    layers, at = _LAYERS[point_format] + size - _STANDARD_SIZES[point_format], 0
    for _, length in chunks:
        if sum(struct.unpack_from(f"<{layers}I", body, at + size + 4)) > length:
            raise FocuskitError("damaged, since the layers of a chunk are longer than the chunk")
        at += length


@contextmanager
def _panics_as_errors() -> Iterator[None]:
    """A panic in Rust prints to the descriptor of standard error, and raises no ordinary exception."""
    with _STANDARD_ERROR, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        sys.stderr.flush()
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        except BaseException as error:
            if type(error).__name__ != "PanicException":
                raise
            raise FocuskitError("damaged, since its points cannot be decompressed") from None
        finally:
            os.dup2(saved, 2)
            os.close(saved)
