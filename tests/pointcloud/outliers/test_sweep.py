import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.train import snow_sweeps
from focuskit_pointcloud.outliers import Auto, Surface, Sweep
from focuskit_pointcloud.outliers.neighbours import Neighbours


@settings(max_examples=5)
@given(st.integers(0, 99), st.sampled_from([1, 1000]), st.sampled_from([0, 5e5]))
def test_snow_is_found_in_any_attitude_unit_and_place(yard, f1, seed, unit, away):
    points, snow = yard
    assert f1(Auto()(Rotation.random(rng=seed).apply(points) * unit + away) > 0, snow) > 0.97


def test_a_clear_sweep_is_left_alone(yard):
    assert (Auto()(yard[0][~yard[1]]) > 0).mean() < 0.001


def test_a_higher_confidence_lowers_every_score(yard):
    np.testing.assert_allclose(Sweep(0.5)(yard[0]) - Sweep(0.9)(yard[0]), np.log(9), atol=1e-4)


def test_any_other_cloud_gets_surface(torus):
    np.testing.assert_array_equal(Auto()(torus(3000)), Surface()(torus(3000)))


def test_a_sweep_with_strays_behind_its_walls_gets_surface(yard):
    cloud = Neighbours(np.r_[yard[0][~yard[1]], np.random.default_rng(0).uniform(-60, 60, (500, 3))])
    assert cloud.sensor is not None and Auto().choose(cloud)[0] == Surface()


def test_real_snow_goes_and_a_real_clear_sweep_stays(test_data, f1):
    sweep = np.load(test_data / "wads/042247.npz")
    held = snow_sweeps.in_split(sweep["points"], "test")
    assert f1(Auto()(sweep["points"])[held] > 0, sweep["label"].ravel()[held] == snow_sweeps.FALLING_SNOW) > 0.94
    assert (Auto()(np.load(test_data / "semantickitti/01_000001.npz")["points"]) > 0).mean() < 0.002
