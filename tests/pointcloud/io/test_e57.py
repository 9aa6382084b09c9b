import re

import numpy as np
import pye57
import pytest
from pye57 import libe57

from focuskit_pointcloud import io
from focuskit_pointcloud.io.e57_tree import read_table

LOCAL = np.arange(12.0).reshape(4, 3)


def add_table(image, parent, name, fields):
    prototype, buffers = libe57.StructureNode(image), libe57.VectorSourceDestBuffer()
    arrays = {field: np.array(values, float) for field, values in fields.items()}
    for field, values in fields.items():
        whole = isinstance(values[0], int)
        scaled = libe57.ScaledIntegerNode(image, 0, -(10**6), 10**6, 1e-4, 0.0)
        prototype.set(field, libe57.IntegerNode(image, 0, 0, 9) if whole else scaled)
    table = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
    parent.set(name, table)
    for field, values in arrays.items():
        buffers.append(libe57.SourceDestBuffer(image, field, values, len(values), True, True))
    writer = table.writer(buffers)
    writer.write(len(values))
    writer.close()


@pytest.fixture
def two_scans(tmp_path):
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        fields = dict(zip(["cartesianX", "cartesianY", "cartesianZ"], LOCAL.T, strict=True))
        fields |= {"cartesianInvalidState": np.array([0, 2, 0, 0]), "intensity": np.array([0.25, 0, 0.5, 1])}
        file.write_scan_raw(fields, name="hall", rotation=np.sqrt([0.5, 0, 0, 0.5]), translation=np.array([100, 0, 0]))
        image = file.image_file
        scan, schemes, lines, picture = (libe57.StructureNode(image) for _ in range(4))
        file.data3d.append(scan)
        angles = {"sphericalAzimuth": [0.0, 0.5, 0.0], "sphericalElevation": [0.0, 0.0, 0.5]}
        add_table(image, scan, "points", {"sphericalRange": [1.0, 2.0, 3.0], **angles, "rowIndex": [0, 1, 0]})
        scan.set("pointGroupingSchemes", schemes)
        schemes.set("groupingByLine", lines)
        add_table(image, lines, "groups", {"startPointIndex": [0, 2], "pointCount": [2, 1]})
        file.root["images2D"].append(picture)
        blob = libe57.BlobNode(image, 4)
        picture.set("jpegImage", blob)
        blob.write(np.frombuffer(b"JPEG", "u1").copy(), 0, 4)
    return tmp_path / "a.e57"


def test_scans_are_posed_and_invalid_points_are_missing(two_scans):
    scan = io.read(two_scans)
    turned = np.c_[100 - LOCAL[:, 1], LOCAL[:, 0], LOCAL[:, 2]] * [[1], [np.nan], [1], [1]]
    spherical = [[1, 0, 0], [2 * np.cos(0.5), 2 * np.sin(0.5), 0], [3 * np.cos(0.5), 0, 3 * np.sin(0.5)]]
    np.testing.assert_allclose(scan.points, np.r_[turned, spherical], atol=1e-9)
    assert scan.columns()["scan"].tolist() == [0] * 4 + [1] * 3 and "the images" in scan.extras()


def test_a_rewrite_keeps_scans_images_and_lines(cleaned, two_scans):
    out = cleaned(two_scans, [1, 0, 0, 0, 1, 0, 0])
    np.testing.assert_array_equal(io.read(out).points, io.read(two_scans).points[[2, 3, 5, 6]])
    with pye57.E57(str(out)) as file:
        assert (file.get_header(0)["name"].value(), file.read_scan_raw(0)["intensity"].tolist()) == ("hall", [0.5, 1])
        assert file.root["images2D"][0]["jpegImage"].read_buffer().tobytes() == b"JPEG"
        groups = read_table(file.data3d[1]["pointGroupingSchemes"]["groupingByLine"]["groups"], file.image_file)
    assert (groups["startPointIndex"].tolist(), groups["pointCount"].tolist()) == ([0, 1], [1, 1])


def test_a_scan_may_lose_all_its_points(cleaned, two_scans):
    assert len(io.read(cleaned(two_scans, [0, 0, 0, 0, 1, 1, 1])).points) == 3


def test_the_origin_is_that_of_a_single_gridded_scan(tmp_path, two_scans):
    with pye57.E57(str(tmp_path / "b.e57"), "w") as file:
        fields = dict(zip(["cartesianX", "cartesianY", "cartesianZ"], LOCAL.T, strict=True))
        grid = {"rowIndex": np.arange(4), "columnIndex": np.zeros(4, int)}
        file.write_scan_raw(fields | grid, translation=np.array([1, 2, 3]))
    assert io.read(tmp_path / "b.e57").origin.tolist() == [1, 2, 3] and io.read(two_scans).origin is None


def checksum(page):
    value = 0xFFFFFFFF
    for byte in page:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return (value ^ 0xFFFFFFFF).to_bytes(4, "big")


def test_a_prototype_without_a_value_within_its_bounds_is_copied(cleaned, two_scans):
    stored = two_scans.read_bytes()
    content = b"".join(stored[at : at + 1020] for at in range(0, len(stored), 1024))
    content, count = re.subn(rb">[^<]+</cartesianY>", lambda found: b"/>".ljust(len(found[0])), content)
    pages = [content[at : at + 1020] for at in range(0, len(content), 1020)]
    two_scans.write_bytes(b"".join(page + checksum(page) for page in pages))
    assert count == 1 and len(io.read(cleaned(two_scans, [1, 0, 0, 0, 0, 0, 0])).points) == 5
