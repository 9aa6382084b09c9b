import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.train.snow_sweeps import in_voxels, polar, towards
from focuskit_pointcloud import io
from focuskit_pointcloud.outliers.neighbours import Neighbours


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from([1, 3.28, 1000]), st.sampled_from([0, 2, 1e6]))
def test_the_sensor_is_found_in_any_attitude_unit_and_place(yard, seed, unit, away):
    turn, place = Rotation.random(rng=seed), np.random.default_rng(seed).normal(size=3) * away * unit
    sensor = Neighbours(turn.apply(yard[0]) * unit + place).sensor
    assert np.linalg.norm(sensor.origin - place) < 0.05 * unit and abs(sensor.axis @ turn.apply([0, 0, 1])) > 0.9999


def test_a_stated_origin_is_kept_unless_the_points_contradict_it(yard):
    assert Neighbours(yard[0] + 7, origin=[7, 7, 7]).viewpoint.tolist() == [7, 7, 7]
    np.testing.assert_allclose(Neighbours(yard[0] + 7, origin=[7, 7, 5.2]).viewpoint, 7, atol=0.05)


def test_a_stated_origin_half_a_metre_off_is_corrected(yard):
    np.testing.assert_allclose(Neighbours(yard[0] + [0.5, 0, 0.4]).viewpoint, [0.5, 0, 0.4], atol=0.05)


def test_a_sweep_whose_rings_are_blurred_is_known_only_about_its_stated_origin(yard):
    blurred = yard[0] + np.random.default_rng(0).normal(0, 0.003, yard[0].shape) * polar(yard[0])[2][:, None]
    assert Neighbours(blurred).sensor.origin.tolist() == [0, 0, 0]
    assert Neighbours(blurred + np.array([20, 9, 0])).sensor is None


@pytest.mark.parametrize("crop", ["wedge", "near", "voxels"])
def test_the_sensor_of_a_cropped_and_moved_real_sweep_is_found(test_data, crop):
    points = np.load(test_data / "wads/042259.npz")["points"].astype(float)
    azimuths, _, ranges = polar(points)
    parts = {"wedge": points[np.abs(azimuths) < 35], "near": points[ranges < 14]}
    parts["voxels"] = in_voxels(points, ranges, 0.2)[0]
    moved = Rotation.from_euler("zx", [2, 0.2]).apply(parts[crop]) + np.array([-40, 25, 2])
    np.testing.assert_allclose(Neighbours(moved).sensor.origin, [-40, 25, 2], atol=0.3)


def room(rays):
    return rays * (np.where(rays > 0, [9, 4, 1.5], [-2, -3, -1.2]) / rays).min(axis=1, keepdims=True)


def depth_frame(width, height):
    across, up = np.meshgrid(np.linspace(-width, width, 200), np.linspace(-height, height, int(200 * height / width)))
    return room(np.c_[np.ones(up.size), across.ravel(), up.ravel() + 1e-9])


def look_alikes():
    rng = np.random.default_rng(0)
    flat = rng.normal(size=(20000, 2)) * rng.lognormal(3, 0.7, (20000, 1))
    turn, rise = np.meshgrid(np.arange(0.1, 360, 2.0), np.arange(-60.1, 90, 2.0))
    return {
        "depth frame": depth_frame(0.55, 0.4),
        "wide depth frame": depth_frame(1, 0.56),
        "letterbox stereo frame": depth_frame(0.9, 0.26),
        "room from a tripod": room(towards(turn.ravel(), rise.ravel())),
        "globe": towards(turn.ravel(), rise.ravel()),
        "field that is denser in the middle": np.c_[flat, rng.normal(0, 0.002, 20000)],
        "speck whose distances underflow": rng.standard_cauchy((3000, 3)) * 1e-200,
        "blob": rng.standard_t(2, (9000, 3)),
    }


@pytest.mark.parametrize("name", look_alikes())
def test_a_look_alike_is_no_sweep(name):
    assert Neighbours(look_alikes()[name]).sensor is None


def test_among_real_files_only_the_lidar_frame_is_a_sweep(test_data):
    scans = {path.name: io.read(path) for path in (test_data / "files").iterdir() if path.suffix != ".md"}
    assert [name for name, scan in scans.items() if Neighbours(scan.points[scan.valid]).sensor] == ["kitti_000008.bin"]


def test_a_real_sweep_stored_far_from_its_sensor_is_placed(test_data):
    sensor = Neighbours(np.load(test_data / "semantickitti/000700.npz")["points"]).sensor
    np.testing.assert_allclose(sensor.origin, [0, -100, 0], atol=0.3)


def test_a_real_sweep_in_whole_centimetres_is_still_one(test_data):
    assert Neighbours(np.load(test_data / "wads/042223.npz")["points"].round(2)).sensor.origin.tolist() == [0, 0, 0]
