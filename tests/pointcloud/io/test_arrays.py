import h5py
import numpy as np
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud import io

MAP = np.round(np.random.default_rng(0).random((40, 3)) * 50 + [665187, 5648349, 240], 3)
THIRD = np.arange(40) % 3 == 0
TRIANGLES = np.array([[0, 1, 2], [1, 2, 4], [4, 5, 7], [5, 6, 7]] * 3)
WHOLE = np.array([[0, 1, 2], [2, 3, 4]] * 3)


def test_hdf5_keeps_groups_attributes_and_other_arrays(cleaned, tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as stored:
        stored["scan/xyz"], stored["scan/normals"], stored["pose"], stored["name"] = MAP, -MAP, np.eye(4), "yard"
        stored["scan"].attrs["crs"] = "EPSG:25832"
    with h5py.File(cleaned(path, THIRD)) as after:
        np.testing.assert_array_equal(after["scan/normals"], -MAP[~THIRD])
        assert (after["scan"].attrs["crs"], after["pose"].shape, after["name"][()]) == ("EPSG:25832", (4, 4), b"yard")


@pytest.mark.parametrize("shaped", [MAP.T, MAP[None], np.rec.fromarrays(MAP.T, names="X,Y,Z")])
def test_array_layouts(cleaned, tmp_path, shaped):
    path = tmp_path / "a.npy"
    np.save(path, shaped)
    np.testing.assert_array_equal(io.read(cleaned(path, THIRD)).points, MAP[~THIRD])


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_no_column_name_displaces_the_coordinates(cleaned, file, suffix):
    columns = io.read(cleaned(file("a.csv", "x,y,z,points,file\n1,2,3,4,5\n"), [False], suffix)).columns()
    assert {name: values.item() for name, values in columns.items()} == {
        "x": 1,
        "y": 2,
        "z": 3,
        "points_": 4,
        "file_": 5,
    }


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("faces", TRIANGLES, WHOLE),
        ("face", TRIANGLES.T, WHOLE.T),
        ("triangles", TRIANGLES.ravel(), WHOLE.ravel()),
        ("faces", np.insert(TRIANGLES, 0, 3, axis=1).ravel(), np.insert(WHOLE, 0, 3, axis=1).ravel()),
        ("faces", np.tile([[1, 2, 4], [0, 1, 2]], (20, 1)), [[0, 1, 2]] * 20),
        ("faces", [[2, 3, 5], [38, 39, 40]], [[1, 2, 3]]),
        ("keypoint_indices", [4, 3, 1], [2, 0]),
        ("index_grid", [[0, 1], [-1, 2]], [[-1, 0], [-1, 1]]),
        ("neighbours", np.tile([3, 4], (40, 1)), [[-1, 2]] * 26),
        ("offsets", [0, 10, 40], [0, 6, 26]),
        ("num_points", 40, 26),
        ("segment", np.arange(40), np.arange(40)[~THIRD]),
        ("grid_coord", np.full((40, 3), 5), np.full((26, 3), 5)),
        ("occupancy_grid", [[0, 1], [1, 0]], [[0, 1], [1, 0]]),
        ("frame_index", [5], [5]),
        ("offset", [0, 0, 9], [0, 0, 9]),
        ("image_shape", [3, 30], [3, 30]),
        ("features", np.tile(np.arange(40.0), (2, 1)), [np.arange(40.0)[~THIRD]] * 2),
    ],
)
def test_arrays_that_refer_to_rows_stay_right(cleaned, tmp_path, name, before, after):
    np.savez(tmp_path / "a.npz", vertices=MAP, **{name: before})
    np.testing.assert_array_equal(np.load(cleaned(tmp_path / "a.npz", THIRD))[name], after)


def test_the_values_of_faces_go_with_them_into_hdf5(cleaned, tmp_path):
    np.savez(tmp_path / "a.npz", v=MAP, f=TRIANGLES, face_labels=np.arange(12))
    with h5py.File(cleaned(tmp_path / "a.npz", THIRD, ".h5")) as after:
        assert after["face_labels"][...].tolist() == [1, 2, 5, 6, 9, 10]


def test_an_array_that_may_name_rows_is_refused(cleaned, tmp_path):
    np.savez(tmp_path / "a.npz", points=MAP, chosen=np.arange(0, 40, 4))
    with pytest.raises(FocuskitError, match="chosen may name rows"):
        cleaned(tmp_path / "a.npz", THIRD)


def test_hdf5_keeps_links_and_recounts(cleaned, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as stored:
        stored["points"], stored["latest"], stored.attrs["num_points"] = MAP, h5py.SoftLink("/points"), 40
    with h5py.File(cleaned(tmp_path / "a.h5", THIRD)) as after:
        assert len(after["latest"]) == after.attrs["num_points"] == 26


def test_an_array_in_memory_reads_as_its_file_would():
    np.testing.assert_array_equal(io.read_array(MAP.T)[0].points, MAP)
    assert len(io.read_array(np.stack([MAP, MAP]))) == 2
    with pytest.raises(FocuskitError, match="no array of numbers with shape"):
        io.read_array(MAP[:, :2])


def test_each_cloud_of_a_batch_keeps_its_further_columns():
    batch = np.random.default_rng(0).random((2, 40, 4))
    for cloud, scan in zip(batch, io.read_array(batch), strict=True):
        np.testing.assert_array_equal(np.stack(list(scan.columns().values()), axis=1), cloud)
