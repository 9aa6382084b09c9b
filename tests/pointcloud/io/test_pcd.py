import struct

import lzf
import numpy as np
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

THIRD = np.arange(40) % 3 == 0
PCD = "VERSION 0.7\nFIELDS {}\nSIZE {}\nTYPE {}\nCOUNT {}\nWIDTH {}\nHEIGHT {}\nPOINTS {}\nDATA {}\n"


def test_organised_ascii_pcd_keeps_its_grid_and_packed_colour(cleaned, file):
    header = PCD.format("x y z rgb", "4 4 4 4", "F F F F", "1 1 1 1", 2, 2, 4, "ascii")
    path = file("a.pcd", header + "5648349.895 0 0 2.3418052e-38\nnan nan nan 0\n1 1 1 0\n2 2 2 0\n")
    after = io.read(cleaned(path, [0, 0, 1, 0]))
    assert (after.organised, after.valid.tolist()) == (True, [True, False, False, True])
    assert (after.points[0, 0], after.columns()["red"][0]) == (5648349.895, 255)


def test_compressed_pcd_field_of_several_values_stays_with_its_point(cleaned, file):
    raw = np.r_[np.zeros(120), np.arange(80)].astype("<f4").tobytes()
    packed = lzf.compress(raw)
    header = PCD.format("x y z h", "4 4 4 4", "F F F F", "1 1 1 2", 40, 1, 40, "binary_compressed")
    path = file("a.pcd", header.encode() + struct.pack("<II", len(packed), len(raw)) + packed)
    np.testing.assert_array_equal(io.read(cleaned(path, THIRD)).columns()["h__0001"], np.arange(1, 80, 2)[~THIRD])


def test_old_pcd_header_without_counts(file):
    text = "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nPOINTS 1\nDATA ascii\n1 2 3\n"
    assert io.read(file("a.pcd", text)).points.tolist() == [[1, 2, 3]]


def test_a_huge_count_is_refused_at_once(file):
    with pytest.raises(FocuskitError, match="values a point, over the limit"):
        io.read(file("a.pcd", PCD.format("x y z h", "4 4 4 4", "F F F F", "1 1 1 500000000", 1, 1, 1, "binary")))


def test_a_colour_printed_as_a_whole_number_and_the_viewpoint(cleaned, file):
    header = PCD.format(
        "x y z rgb", "4 4 4 4", "F F F F", "1 1 1 1", "{0}", "1\nVIEWPOINT 1 2 3 1 0 0 0", "{0}", "ascii"
    )
    path = file("a.pcd", "# Höhe\n" + header.format(2) + "0 0 1 255\n1.50 0 0 4294901760\n")
    scan = io.read(path)
    assert (scan.columns()["red"].tolist(), scan.origin.tolist()) == ([0, 255], [1, 2, 3])
    assert cleaned(path, [1, 0]).read_text("utf-8") == "# Höhe\n" + header.format(1) + "1.50 0 0 4294901760\n"


def test_padding_stays_and_is_no_column(cleaned, file):
    header = PCD.format("x y z _ i _", "4 4 4 1 4 1", "F F F U F U", "1 1 1 4 1 12", 2, 1, 2, "binary")
    body = np.arange(16, dtype="<f4").tobytes()
    path = file("a.pcd", header.encode() + body)
    assert {name: values[1] for name, values in io.read(path).columns().items()} == {"x": 8, "y": 9, "z": 10, "i": 12}
    assert cleaned(path, [1, 0]).read_bytes().endswith(b"binary\n" + body[32:])
