import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io
from focuskit_pointcloud.io.surface import triangulate


def test_meshes_are_sampled_by_area(cleaned, file):
    corners = ["0 0 0", "3 0 0", "3 1 0", "0 1 0"]
    off = file("a.OFF", "OFF4 1 0\n" + "\n".join(corners) + "\n4 0 1 2 3\n")
    obj = file("a.obj", "mtllib gone.mtl\n" + "".join(f"v {corner}\n" for corner in corners) + "f 1/1 2/2 3/3 4/4\n")
    for path in off, obj:
        np.testing.assert_allclose(io.read(path).points.mean(axis=0), [1.5, 0.5, 0], atol=0.03)
    with pytest.raises(FocuskitError, match="point format"):
        cleaned(off, [])


@given(st.lists(st.floats(0.2, 1), min_size=4, max_size=12), st.integers(0, 99))
def test_the_triangles_of_a_concave_polygon_have_its_area(radii, seed):
    flat = np.array(radii) * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))
    corners = (
        np.c_[flat.real, flat.imag, 0 * flat.real] @ np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    )
    triangles = triangulate(corners, np.array([len(flat)]), np.arange(len(flat)))
    area = (flat.conjugate() * np.roll(flat, -1)).imag.sum() / 2
    assert trimesh.triangles.area(corners[triangles]).sum() == pytest.approx(area)


def test_a_face_with_a_hole_has_no_samples_in_it(file):
    corners = [(0, 0), (3, 0), (3, 3), (0, 3), (1, 1), (1, 2), (2, 2), (2, 1)]
    text = "".join(f"v {x} {y} 0\n" for x, y in corners) + "f 1 2 3 4 1 5 6 7 8 5\n"
    assert np.abs(io.read(file("a.obj", text)).points[:, :2] - 1.5).max(axis=1).min() >= 0.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_obj_indices_count_back_from_their_own_line(file, encoding, end):
    part = "o Tür\nv 0 0 {0}\nv 1 0 {0} 1 0 0\nvn 0 0 1\nv 0 1 {0}\nf -3//1 -2//1 \\\n -1//1 # one\n"
    heights = io.read(file("a.obj", (part.format(0) + part.format(2)).replace("\n", end).encode(encoding))).points[:, 2]
    assert set(heights) == {0, 2} and heights.mean() == pytest.approx(1, abs=0.05)


def test_obj_points_keep_their_colours(file):
    assert io.read(file("a.obj", "v 1 2 3 0.5 0.25 0.75\n")).columns()["green"].tolist() == [0.25]


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "off"])
def test_a_box_is_sampled_and_fixes_no_up_axis(file, kind):
    content = trimesh.creation.box([1, 2, 3]).export(file_type=kind)
    scan = io.read(file(f"a.{kind[:3]}", b"solid" + content[5:] if kind == "stl" else content))
    np.testing.assert_allclose(np.ptp(scan.points, axis=0), [1, 2, 3])
    assert (scan.up, scan.usual_up) == (None, "z")
    with pytest.raises(FocuskitError, match="truncated"):
        io.read(file(f"a.{kind[:3]}", content[:-30]))
