import h5py
import numpy as np
import pytest

from focuskit import FocuskitError
from focuskit_pointcloud.data import open_clouds


@pytest.mark.parametrize(("attribute", "name"), [("focuskit", ""), ("focuskit-attack", "clean.h5")])
@pytest.mark.parametrize(
    ("origin", "labels", "cause"),
    [
        ('{"version": 2}', [0], "format version 2"),
        ("{", [0], "is damaged"),
        ('{"version": 1, "title": "t", "classes": ["a"]}', [b"a"], "'label' that holds numbers"),
    ],
)
def test_a_later_or_faulty_file_is_refused(tmp_path, attribute, name, origin, labels, cause):
    with h5py.File(tmp_path / "clean.h5", "w") as file:
        file["data"], file["label"], file.attrs[attribute] = np.zeros((1, 4, 3)), labels, origin
    with pytest.raises(FocuskitError, match=cause):
        open_clouds(str(tmp_path / name)).split("test")
