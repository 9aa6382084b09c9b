import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from focuskit import FocuskitError, Samples, pad
from focuskit.data.sources import cache_folder, data_folder
from focuskit_pointcloud.corruptions import CORRUPTIONS
from focuskit_pointcloud.data import open_clouds
from focuskit_pointcloud.data.h5 import write_h5

DEMO = open_clouds("demo")
CLEAN = DEMO.split("test")[:20]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("dropout_global", [768, 640, 512, 384, 256]),
        ("dropout_local", [924, 824, 724, 624, 524]),
        ("add_global", [1034, 1044, 1054, 1064, 1074]),
        ("add_local", [1124, 1224, 1324, 1424, 1524]),
    ],
)
def test_point_counts(name, sizes):
    assert [DEMO.corrupt(CLEAN, name, level).elements.shape[1] for level in DEMO.levels] == sizes


@pytest.mark.parametrize("name", ["add_global", "add_local"])
def test_added_points_come_last_and_stay_in_the_ball(name):
    damaged = DEMO.corrupt(CLEAN, name, 5)
    assert damaged.elements[:, :1024].equal(CLEAN.elements) and damaged.elements.norm(dim=2).max() < 1 + 1e-6
    assert damaged.damaged[:, 1024:].all() and not damaged.damaged[:, :1024].any()


def test_jitter_rotate_and_scale_follow_the_recipe():
    assert (DEMO.corrupt(CLEAN, "jitter", 3).elements - CLEAN.elements).std() == pytest.approx(0.03, rel=0.02)
    turns = torch.linalg.lstsq(CLEAN.elements, DEMO.corrupt(CLEAN, "rotate", 2).elements).solution
    torch.testing.assert_close(turns @ turns.mT, torch.eye(3).expand(20, 3, 3), atol=1e-4, rtol=0)
    assert np.pi / 30 < turns[:, 2, 0].abs().max().asin() <= 2 * np.pi / 30
    torch.testing.assert_close(DEMO.corrupt(CLEAN, "scale", 5).elements.norm(dim=2).amax(dim=1), torch.ones(20))


@pytest.mark.parametrize("name", CORRUPTIONS)
@given(st.lists(st.integers(1, 200), min_size=1, max_size=3), st.integers(1, 5))
def test_any_clouds_stay_finite_and_seeded(name, sizes, level):
    points, mask = pad([CLEAN.elements[0, :size] for size in sizes])
    first, second = (DEMO.corrupt(Samples(points, torch.tensor(sizes), mask), name, level) for _ in range(2))
    assert first.elements.equal(second.elements) and first.elements.isfinite().all() and first.valid.any(dim=1).all()


def test_a_rebuilt_suite_says_so_and_is_cached_apart_from_the_data():
    write_h5(data_folder() / "modelnet40" / "ply_data_test0.h5", CLEAN)
    data = open_clouds("modelnetc")
    limited = data.corrupted("jitter", 2, limit=5)
    assert data.title == "ModelNet-C recipe"
    assert limited.elements.equal(data.corrupted("jitter", 2).sample(5, 0).elements)
    assert not limited.elements.equal(data.corrupted("jitter", 2, seed=1, limit=5).elements)
    assert len(list(cache_folder().rglob("*.h5"))) == 2 and len(list(data_folder().rglob("*.h5"))) == 1


def test_faulty_shards_are_named(tmp_path):
    write_h5(path := tmp_path / "ply_data_test0.h5", Samples(CLEAN.elements * torch.nan, CLEAN.labels))
    with pytest.raises(FocuskitError, match=r"test0\.h5 holds NaN"):
        open_clouds(str(tmp_path)).split("test")
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(FocuskitError, match="not a whole HDF5 file"):
        open_clouds(str(tmp_path)).split("test")


def test_the_real_modelnet40_is_read_whole(test_data):
    data = open_clouds(str(test_data / "modelnet40"))
    assert (data.title, len(data.split("train")), len(data.split("test"))) == ("ModelNet40", 9843, 2468)
