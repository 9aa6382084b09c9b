import json

import h5py
import numpy as np
import pytest
import torch

from focuskit import FocuskitError
from focuskit.inventory import verify_data
from focuskit_pointcloud.data import modelnet40c, open_clouds, scanobjectnn, shapenet

RANDOM = np.random.default_rng(0)


def write(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)


def assert_unit_ball(samples):
    for cloud, valid in zip(samples.elements, samples.valid, strict=True):
        assert cloud[valid].mean(dim=0).abs().max() < 1e-4
        assert cloud[valid].norm(dim=1).max() == pytest.approx(1)


@pytest.fixture
def scans(tmp_path):
    """Objects in the plane z = 3, with background off it."""
    points, mask = RANDOM.normal(size=(3, 2048, 3)), np.zeros((3, 2048))
    mask[0, ::2], mask[1, 300:], mask[2, :5] = -1, -1, 2
    points[..., 2] = np.where(mask == -1, 9, 3)
    for split, count in (("training", 3), ("test", 2)):
        path = tmp_path / f"data/scanobjectnn/h5_files/main_split/{split}_objectdataset.h5"
        write(path, data=points[:count], label=np.array([14, 4, 0][:count]), mask=mask[:count])
    return tmp_path / "data/scanobjectnn"


def test_scanobjectnn_with_and_without_background(scans):
    full, bare = open_clouds("scanobjectnn").split("test"), open_clouds("scanobjectnn-nobg").split("test")
    assert [scanobjectnn.CLASSES[label] for label in full.labels] == ["toilet", "chair"]
    assert full.elements.shape == (2, 1024, 3) and full.elements[..., 2].abs().max() > 0.1
    assert bare.mask.sum(dim=1).tolist() == [1024, 300] and bare.elements[..., 2].abs().max() < 1e-6
    assert_unit_ball(full), assert_unit_ball(bare)
    for path in (scans, scans / "h5_files", scans / "h5_files/main_split"):
        assert len(open_clouds(str(path)).split("train")) == 3
    with pytest.raises(FocuskitError, match=r"scale75\.h5 is missing"):
        open_clouds("scanobjectnn-hardest").split("test")


def test_scanobjectnn_prefers_the_official_files_without_background(scans):
    write(scans / "h5_files/main_split_nobg/test_objectdataset.h5", data=RANDOM.random((1, 2048, 3)), label=[7])
    for name in ("scanobjectnn-nobg", str(scans / "h5_files/main_split_nobg")):
        data = open_clouds(name)
        assert (data.title, data.split("test").labels.tolist()) == ("ScanObjectNN OBJ_ONLY", [7])


def test_shapenet_h5_is_not_taken_for_modelnet40(tmp_path):
    for label, part in enumerate(("train0", "train1", "val0", "test0")):
        path = tmp_path / f"data/hdf5_data/ply_data_{part}.h5"
        write(path, data=RANDOM.random((1, 2048, 3)), label=np.uint8([[label]]), pid=np.zeros((1, 2048)))
    for name in ("shapenet", str(path.parent)):
        data = open_clouds(name)
        assert data.classes == shapenet.CLASSES
        assert (data.split("train").labels.tolist(), data.split("test").labels.tolist()) == ([0, 1, 2], [3])
        assert_unit_ball(data.split("train"))


@pytest.mark.parametrize(("pattern", "columns"), [("{}/a.txt", 7), ("{}/points/a.pts", 3)])
def test_shapenet_text(tmp_path, pattern, columns):
    (tmp_path / "synsetoffset2category.txt").write_text("Table\t04379243\r\nAirplane\t02691156\r\n")
    (tmp_path / "train_test_split").mkdir()
    for synset, size in (("04379243", 1500), ("02691156", 600)):
        (path := tmp_path / pattern.format(synset)).parent.mkdir(parents=True)
        np.savetxt(path, RANDOM.random((size, columns)))
    listed = ["shape_data/04379243/a", "shape_data/02691156/a"]
    (tmp_path / "train_test_split/shuffled_test_file_list.json").write_text(json.dumps(listed))
    test = open_clouds(str(tmp_path)).split("test")
    assert (test.labels.tolist(), test.mask.sum(dim=1).tolist()) == ([15, 0], [1024, 600])
    assert_unit_ball(test)
    with pytest.raises(FocuskitError, match="shuffled_train_file_list"):
        open_clouds(str(tmp_path)).split("train")


def test_modelnet40c_reads_its_own_files_whole(tmp_path):
    (folder := tmp_path / "data/modelnet40_c").mkdir(parents=True)
    np.save(folder / "label.npy", np.arange(5)[:, None])
    np.save(folder / "data_original.npy", RANDOM.random((5, 1024, 3)))
    for name in modelnet40c.SUITE:
        for level in range(1, 6):
            np.save(folder / f"data_{name}_{level}.npy", np.arange(5.0)[:, None, None] + np.zeros((1030 + level, 3)))
    data = open_clouds("modelnet40-c")
    samples = data.corrupted("impulse", 5, seed=1, limit=3)
    assert samples.elements.shape == (3, 1035, 3) and samples.elements.dtype == torch.float32
    assert (
        samples.elements[:, 0, 0].tolist() == samples.labels.tolist() == data.split("test").sample(3, 1).labels.tolist()
    )
    assert verify_data("modelnet40-c").entries[0].state == "verified"
    (folder / "data_lidar_2.npy").write_bytes((folder / "data_lidar_2.npy").read_bytes()[:500])
    with pytest.raises(FocuskitError, match=r"data_lidar_2\.npy is not a whole"):
        open_clouds(str(folder)).verify()


def test_modelnet_meshes_are_upright_evenly_sampled_and_cached(tmp_path, monkeypatch):
    wall = "OFF4 1 0\n0 0 0\n100 0 0\n100 0 400\n0 0 400\n4 0 1 2 3\n"
    for name in ("door/test/door_0002", "door/train/door_0001", "bed/train/bed_0001"):
        (path := tmp_path / f"data/ModelNet40/{name}.off").parent.mkdir(parents=True)
        path.write_text(wall)
    data = open_clouds("modelnet40-off")
    test = data.split("test")
    assert (data.classes, test.labels.tolist(), test.elements.shape) == (("bed", "door"), [1], (1, 1024, 3))
    assert_unit_ball(test)
    assert test.elements[0].abs().amax(dim=0).tolist() == pytest.approx([0.24, 0.97, 0], abs=0.02)
    assert torch.pdist(test.elements[0]).min() > 0.015
    monkeypatch.delattr("focuskit_pointcloud.io.read")
    assert torch.equal(open_clouds(str(data.folder)).split("test").elements, test.elements)
