import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focuskit_pointcloud import io

CLOUD = np.random.default_rng(0).normal(size=(300, 3))


@given(st.integers(2, 6), st.integers(1, 400), st.integers(0, 99))
def test_copies_and_order_do_not_change_the_sample(copies, count, seed):
    repeated = np.random.default_rng(seed).permutation(np.repeat(CLOUD, copies, axis=0))
    once, _ = io.Scan.of(CLOUD).sample(count, np.random.default_rng(0))
    again, rows = io.Scan.of(repeated).sample(count, np.random.default_rng(0))
    assert sorted(again.tolist()) == sorted(once.tolist())
    np.testing.assert_array_equal(repeated[rows], again)


def test_depth_pixels_stored_as_zeros_are_missing():
    assert io.Scan.of(np.r_[CLOUD, np.zeros((900, 3))]).valid.tolist() == [True] * 300 + [False] * 900


@pytest.mark.parametrize("copies", [1, 6])
def test_a_real_point_at_the_origin_stays(copies):
    assert io.Scan.of(np.repeat(np.r_[CLOUD, np.zeros((1, 3))], copies, axis=0)).valid.all()


def test_each_cloud_of_an_array_loses_its_own_padding(tmp_path):
    np.save(tmp_path / "a.npy", [CLOUD, CLOUD * (np.arange(300) < 200)[:, None]])
    assert [scan.valid.sum() for scan in io.read_all(tmp_path / "a.npy")] == [300, 200]
