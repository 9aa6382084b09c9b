import numpy as np
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

HEADER = "2\n1\n10 0 0\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n{} 0 0 1\n"
TWO = HEADER.format(10) + "1 2 3 0.25 9 8 7\n0 0 0 0.5\n" + HEADER.format(20) + "1 0 0 0.1 1 1 1\n2 0 0 0.1 1 1 1\n"


def test_scans_are_transformed_and_missing_returns_are_no_points(file):
    scan = io.read(file("a.ptx", TWO))
    np.testing.assert_array_equal(scan.points, [[8, 1, 3], [np.nan] * 3, [20, 1, 0], [20, 2, 0]])
    assert (scan.columns()["red"][0], scan.columns()["scan"].tolist(), scan.origin) == (9, [0, 0, 1, 1], None)
    assert io.read(file("b.ptx", HEADER.format(10) + "1 2 3 0.5\n" * 2)).origin.tolist() == [10, 0, 0]


def test_a_removed_point_leaves_an_empty_cell(cleaned, file):
    assert cleaned(file("a.ptx", TWO), [0, 0, 1, 0]).read_text() == TWO.replace("1 0 0 0.1 1 1 1", "0 0 0 0.5 0 0 0")


@pytest.mark.parametrize("cut", [7, 16, 40])
def test_a_cut_file_is_refused(file, cut):
    with pytest.raises(FocuskitError, match="truncated"):
        io.read(file("a.ptx", TWO[:-cut]))
