import base64

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focuskit.evaluation.examples import worst_of_each
from focuskit.view import Cloud, Tokens, View
from focuskit_pointcloud.data.published import PUBLISHED
from focuskit_pointcloud.outliers.view import cloud_view

SHAPE = np.random.default_rng(0).uniform(-1, 1, (500, 3)) * [1, 1, 4]


def unpacked(cloud):
    return np.frombuffer(base64.b64decode(cloud.points), "<f2").reshape(-1, 3).astype(float)


def test_map_offsets_and_a_far_outlier_do_not_spoil_the_shape():
    drawn = unpacked(Cloud.of(np.vstack([SHAPE + 5e6, [[0, 0, 0]]]), up="z"))
    assert np.isfinite(drawn).all() and 0.4 < drawn[:-1, 1].max() <= 1
    assert np.corrcoef(drawn[:-1, 1], SHAPE[:, 2])[0, 1] > 0.9999


def test_a_large_cloud_is_thinned_but_keeps_its_outliers():
    points, kept = np.vstack([SHAPE, [[np.nan] * 3]]), np.arange(501) >= 7
    view = cloud_view(points, np.where(kept, 0.1, np.inf), kept, most=100)
    assert view.count == len(unpacked(view.scene)) == 100
    assert base64.b64decode(view.kept).count(0) == 7


@given(st.lists(st.tuples(st.integers(-1, 3), st.floats(0, 1)), min_size=1))
def test_the_worst_of_every_group_comes_before_any_second(rows):
    order = worst_of_each(*zip(*rows, strict=True))
    groups = sorted({group for group, _ in rows})
    assert sorted(order) == list(range(len(rows)))
    assert [rows[at] for at in order[: len(groups)]] == [min(row for row in rows if row[0] == each) for each in groups]


def test_the_published_rows_give_the_published_means():
    (rows,) = PUBLISHED.values()
    assert [np.mean(list(row.values())) for row in rows.values()] == pytest.approx(
        [0.892, 0.863, 0.688, 0.557], abs=5e-4
    )


@pytest.mark.parametrize("influence", [[0, 0, 0, 1, 40], [100, 100.8, 101, 101.2, 102]])
def test_the_most_influential_element_stands_out_however_even_the_influence(influence):
    shades = list(base64.b64decode(View.of(Tokens(tokens=["a"] * 5), influence, [1] * 5).influence))
    assert shades == sorted(shades) and shades[2] < 50 and shades[4] == 255


def test_two_clouds_share_a_frame_when_one_is_drawn_like_the_other():
    upper = SHAPE[:, 2] > 0
    np.testing.assert_array_equal(unpacked(Cloud.of(SHAPE[upper], like=SHAPE)), unpacked(Cloud.of(SHAPE))[upper])
