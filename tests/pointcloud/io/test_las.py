import struct
from io import BytesIO

import laspy
import numpy as np
import pyproj
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

MAP = np.round(np.random.default_rng(0).random((40, 3)) * 50 + [665187, 5648349, 240], 3)
THIRD = np.arange(40) % 3 == 0


def test_las_keeps_its_crs_and_says_when_a_conversion_loses_it(cleaned, tmp_path):
    data = laspy.create(point_format=6, file_version="1.4")

    data.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["ETRS89"]'))
    data.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 1, record_data=b"notes")])
    data.xyz = MAP
    path = tmp_path / "scan.las"
    data.write(path)
    after = laspy.read(cleaned(path, THIRD, ".laz"))
    assert after.header.are_points_compressed
    assert (after.vlrs[0].string, after.evlrs[0].record_data) == ('PROJCS["ETRS89"]', b"notes")
    np.testing.assert_array_equal(after.points.array, laspy.read(path).points.array[~THIRD])
    assert "CRS" in io.write_cleaned(io.read(path), tmp_path / "out.ply", THIRD)[0]


def las_bytes(points=MAP, version="1.2", point_format=1, records=(), compress=False, scale=1e-3):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = [scale, scale, 1e-3], points.min(axis=0).round()
    header.vlrs.extend(records)
    data, buffer = laspy.LasData(header), BytesIO()
    data.xyz = points
    data.write(buffer, do_compress=compress)
    return bytearray(buffer.getvalue())


def geo_keys(keys):
    words = [1, 1, 0, len(keys), *(word for key, value in keys.items() for word in (key, 0, 1, value))]
    return laspy.VLR("LASF_Projection", 34735, record_data=struct.pack(f"<{len(words)}H", *words))


def wkt(code):
    return laspy.vlrs.known.WktCoordinateSystemVlr(pyproj.CRS(code).to_wkt("WKT1_GDAL"))


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_version_1_0_and_header_text_survive(cleaned, file, suffix):
    content = las_bytes(version="1.1", records=[laspy.VLR("maker", 7, "about", b"data")])
    content[25], content[26:30], content[229:234], content[249:254] = 0, b"H\xf6he", b"m\xe4ker", b"\xfcber."
    out = cleaned(file("a.las", content), THIRD, suffix)
    assert out.read_bytes()[:96] == content[:96] and content[227:285] in out.read_bytes()
    np.testing.assert_allclose(io.read(out).points, MAP[~THIRD], rtol=0, atol=1e-6)


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.3", 5), ("1.4", 8)])
@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_laspy_reads_the_new_counts_bounds_and_marks(cleaned, file, version, point_format, suffix):
    path = file("a.las", las_bytes(version=version, point_format=point_format))
    header = laspy.read(cleaned(path, THIRD, suffix)).header
    assert header.point_count == 26
    np.testing.assert_allclose([header.mins, header.maxs], [MAP[~THIRD].min(axis=0), MAP[~THIRD].max(axis=0)], 1e-12)
    np.testing.assert_array_equal(laspy.read(cleaned(path, THIRD, suffix, mark=True))["outlier"], THIRD)


def test_an_early_laz_without_chunks_is_read(file):
    content = las_bytes(compress=True)
    start, record = struct.unpack_from("<I", content, 96)[0], content.index(b"laszip encoded") + 52
    content = content[:start] + content[start + 8 : struct.unpack_from("<q", content, start)[0]]
    content[record : record + 2], content[record + 12 : record + 16] = b"\1\0", bytes(4)
    np.testing.assert_allclose(io.read(file("a.laz", content)).points, MAP, rtol=0, atol=1e-6)


def test_a_file_cut_within_an_extended_record_is_refused(file):
    content = las_bytes(version="1.4", point_format=6)
    struct.pack_into("<QI", content, 235, len(content), 1)
    content += struct.pack("<2x16sHQ32x", b"survey", 1, 5) + b"notes"
    assert len(io.read(file("a.las", content)).points) == 40
    with pytest.raises(FocuskitError, match="truncated, with 0 of its 1 extended records"):
        io.read(file("a.las", content[:-2]))


@pytest.mark.parametrize(
    ("record", "height"),
    [(wkt("EPSG:4326"), 1), (wkt("EPSG:4269+8228"), 0.3048), (geo_keys({1024: 2, 2048: 4326, 4099: 9002}), 0.3048)],
)
@pytest.mark.parametrize("suffix", [".las", ".ply", ".pcd", ".npz", ".e57"])
def test_degrees_become_metres_also_after_a_conversion(cleaned, file, record, height, suffix):
    stored = np.array([[10, 45, 0], [10.001, 45, 10], [10, 45.001, 0]])
    scan = io.read(cleaned(file("a.las", las_bytes(stored, records=[record], scale=1e-7)), [0, 0, 0], suffix))
    np.testing.assert_allclose(scan.points[1:] - scan.points[0], [[78.85, 0, 10 * height], [0, 111.13, 0]], atol=0.01)
    np.testing.assert_allclose(scan.columns()["x"], stored[:, 0], rtol=1e-10)


@pytest.mark.parametrize(
    ("record", "scale"),
    [
        (wkt("EPSG:26910+8228"), 0.3048),
        (geo_keys({1024: 1, 3072: 2992, 4096: 5703}), 1 / 0.3048),
        (geo_keys({1024: 1, 2048: 4269, 3072: 32767, 3076: 9001, 4099: 9002}), 0.3048),
        (geo_keys({1024: 1, 3072: 2992}), 1),
        (wkt("EPSG:4326"), 1),
    ],
)
def test_heights_get_the_horizontal_unit(file, record, scale):
    points = io.read(file("a.las", las_bytes(records=[record]))).points
    np.testing.assert_allclose(points, MAP * [1, 1, scale], rtol=0, atol=1e-5)


def test_a_reflectance_fills_the_intensity_and_stays_exact(tmp_path):
    io.write(tmp_path / "a.las", MAP, {"intensity": np.full(40, 0.2), "GpsTime": np.full(40, 1.5)})
    data = laspy.read(tmp_path / "a.las")
    assert (data.intensity[0], data["intensity_"][0], data.gps_time[0]) == (13107, 0.2, 1.5)


def test_a_full_disk_is_named(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(FocuskitError, match="cannot be written"):
            io.write(tmp_path / "a.laz", MAP)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_points_beyond_the_declared_count_are_listed_as_lost(file, tmp_path):
    scan = io.read(file("a.las", las_bytes() + bytes(28)))
    assert "what follows" in io.write_cleaned(scan, tmp_path / "b.las", THIRD)[0]
