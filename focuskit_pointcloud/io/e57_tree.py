"""Reading, writing and copying the nodes of an E57 file's tree."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import libe57
from pye57.utils import get_node

from focuskit_pointcloud.io.scan import Columns, check_complete


@contextmanager
def opened(content: bytes) -> Iterator[Any]:
    """The library reads only from a path."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "old.e57")
        path.write_bytes(content)
        image = libe57.ImageFile(str(path), "r")
        try:
            yield image
        finally:
            image.close()


def children(node: Any) -> list[Any]:
    return [get_node(node, at) for at in range(node.childCount())]


def value_at(node: Any, path: str, default: Any) -> Any:
    if not node.isDefined(path):
        return default
    child = get_node(node, path)
    return child.scaledValue() if isinstance(child, libe57.ScaledIntegerNode) else child.value()


def _leaves(node: Any, prefix: str = "") -> dict[str, Any]:
    """The fields of a table's prototype, by their paths."""
    leaves: dict[str, Any] = {}
    for child in children(node):
        if isinstance(child, libe57.StructureNode | libe57.VectorNode):
            leaves |= _leaves(child, f"{prefix}{child.elementName()}/")
        else:
            leaves[prefix + child.elementName()] = child
    return leaves


def _buffers(image: Any, fields: Columns) -> Any:
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in fields.items():
        buffers.append(libe57.SourceDestBuffer(image, name, values, len(values), True, True))
    return buffers


def read_table(table: Any, image: Any) -> Columns:
    """Every field of a table that holds numbers. Scaled integers come as the floats that they stand for."""
    count, leaves = table.childCount(), _leaves(libe57.StructureNode(table.prototype()))
    leaves = {name: leaf for name, leaf in leaves.items() if not isinstance(leaf, libe57.StringNode)}
    whole = {name: leaf for name, leaf in leaves.items() if isinstance(leaf, libe57.IntegerNode)}
    fields = {name: np.empty(count, np.longlong if name in whole else np.float64) for name in leaves}
    if count:
        reader = table.reader(_buffers(image, fields))
        try:
            check_complete(reader.read(), count)
        finally:
            reader.close()
    for name, leaf in whole.items():
        if leaf.minimum() >= 0 and leaf.maximum() < 2**32:
            fields[name] = fields[name].astype(np.min_scalar_type(leaf.maximum()))
    return fields


def write_table(table: Any, image: Any, fields: Columns) -> None:
    count = len(next(iter(fields.values())))
    # A buffer may not be empty, so each gets a spare entry.
    wide = {
        name: np.append(values, 0).astype("d" if values.dtype.kind == "f" else "q") for name, values in fields.items()
    }
    writer = table.writer(_buffers(image, wide))
    try:
        writer.write(count)
    finally:
        writer.close()


def copied(node: Any, image: Any, pending: list[tuple[Any, Any]]) -> Any:
    """A copy of a node for another file. Tables and blobs are added to `pending`, to be filled once they are attached.

    pye57's own copy fails where a prototype's value lies outside its bounds, as it does in scanners' files.
    """
    if isinstance(node, libe57.StringNode):
        return libe57.StringNode(image, node.value())
    if isinstance(node, libe57.FloatNode):
        return libe57.FloatNode(image, _within(node, node.value()), node.precision(), node.minimum(), node.maximum())
    if isinstance(node, libe57.IntegerNode):
        return libe57.IntegerNode(image, _within(node, node.value()), node.minimum(), node.maximum())
    if isinstance(node, libe57.ScaledIntegerNode):
        raw = _within(node, node.rawValue())
        return libe57.ScaledIntegerNode(image, raw, node.minimum(), node.maximum(), node.scale(), node.offset())
    if isinstance(node, libe57.BlobNode):
        copy = libe57.BlobNode(image, node.byteCount())
        pending.append((node, copy))
    elif isinstance(node, libe57.CompressedVectorNode):
        prototype = copied(libe57.StructureNode(node.prototype()), image, pending)
        copy = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
        pending.append((node, copy))
    elif isinstance(node, libe57.VectorNode):
        copy = libe57.VectorNode(image, True)
        for child in children(node):
            copy.append(copied(child, image, pending))
    else:
        copy = libe57.StructureNode(image)
        for child in children(node):
            copy.set(child.elementName(), copied(child, image, pending))
    return copy


def _within(node: Any, number: float) -> float:
    return min(max(number, node.minimum()), node.maximum())
