import numpy as np
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io


def rows(kind, count):
    rng = np.random.default_rng(count)
    points = rng.normal(size=(count, 3)) * ([1, 1, 1] if kind.startswith("ball") else [20, 20, 1])
    normals = rng.normal(size=(count, 3))
    rest = {
        "intensity": rng.random((count, 1)),
        "ring": np.c_[rng.integers(0, 255, count), np.arange(count) % 32],
        "rgb": rng.random((count, 3)),
        "normals": normals / np.linalg.norm(normals, axis=1, keepdims=True),
        "label": rng.integers(0, 13, (count, 1)),
    }
    return np.column_stack([points, *(rest[name] for name in kind.split()[1:])])


@pytest.mark.parametrize("count", [240, 601, 30_000])
@pytest.mark.parametrize("shape", ["ball", "sweep"])
@pytest.mark.parametrize("rest", ["", "intensity", "ring", "rgb", "normals", "rgb label", "rgb normals"])
def test_the_width_is_found(cleaned, file, count, shape, rest):
    table = rows(f"{shape} {rest}", count).astype("<f4")
    path = file("a.bin", table.tobytes())
    np.testing.assert_array_equal(io.read(path).points, table[:, :3])
    assert cleaned(path, np.arange(count) == 0).read_bytes() == table[1:].tobytes()


@pytest.mark.parametrize("kind", ["ball", "sweep intensity"])
def test_doubles_are_read(file, kind):
    np.testing.assert_array_equal(io.read(file("a.bin", rows(kind, 600).tobytes())).points, rows(kind, 600)[:, :3])


def test_lasers_that_fire_in_turn_do_not_double_the_width(file):
    table = rows("sweep intensity", 6000)
    table[::2, 2] += 5
    scan = io.read(file("a.bin", table.astype("<f4").tobytes()))
    assert (len(scan.points), scan.up, scan.origin.tolist()) == (6000, "z", [0, 0, 0])


def test_columns_that_are_all_alike_are_refused(file):
    with pytest.raises(FocuskitError, match="3 or 4 values"):
        io.read(file("a.bin", np.random.default_rng(0).random(2400, "f4").tobytes()))
