import hashlib
import io
import os
import socket
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import h5py
import numpy as np
import pytest

from focuskit.data.sources import Archive, UnavailableError, data_folder
from focuskit_pointcloud.corruptions import MODELNET_C
from focuskit_pointcloud.data import modelnet40, modelnet_off, modelnetc, open_clouds

NAMES = ["clean", *(f"{name}_{level}" for name in MODELNET_C for level in range(5))]


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Publishes an archive in the official layout on a local server, and gives its digest."""
    (root := tmp_path / "served").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("FOCUSKIT_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("FOCUSKIT_OFFLINE")

    def publish(names):
        with h5py.File(buffer := io.BytesIO(), "w") as file:
            file["data"], file["label"] = np.ones((2, 1030, 3)), np.uint8([[3], [39]])
        with zipfile.ZipFile(root / "modelnet_c.zip", "w") as archive:
            for name in names:
                archive.writestr(f"modelnet_c/{name}.h5", buffer.getvalue())
        return hashlib.sha256((root / "modelnet_c.zip").read_bytes()).hexdigest()

    yield publish
    server.shutdown()
    server.server_close()


def test_the_official_files_are_fetched_and_named_as_such(serve, cli):
    serve(NAMES)
    data = open_clouds("modelnetc")
    assert data.title == "ModelNet-C"
    assert data.corrupted("add_local", 5).elements.shape == (2, 1030, 3)
    assert "verified" in cli("data", "verify", "modelnetc").out


def test_a_checksum_is_enforced(serve):
    digest = serve(NAMES)
    with pytest.raises(UnavailableError, match="SHA256"):
        replace(modelnetc.SOURCE, checksum="sha256:" + "0" * 64).locate()
    assert replace(modelnetc.SOURCE, checksum=f"sha256:{digest}").locate().is_dir()


def test_an_incomplete_archive_leaves_nothing_behind(serve):
    serve(NAMES[:-1])
    with pytest.raises(UnavailableError, match=r"add_local_4\.h5"):
        modelnetc.SOURCE.locate()
    assert not any(data_folder().iterdir())


def test_with_no_data_the_error_says_what_to_put_where(serve, cli):
    result = cli("analyze", "--data", "modelnetc")
    assert result.code == 1
    error = result.err.splitlines()[-1]
    assert str(data_folder() / "modelnet_c") in error and str(data_folder() / "modelnet40_ply_hdf5_2048") in error


def test_each_address_is_tried_until_one_gives_the_data(serve, tmp_path, monkeypatch):
    digest, base = serve(NAMES), os.environ["FOCUSKIT_MIRROR"]
    monkeypatch.delenv("FOCUSKIT_MIRROR")
    (tmp_path / "served/login.zip").write_text("<html>Sign in</html>")
    faulty = (Archive(f"{base}/gone.zip"), Archive(f"{base}/login.zip"), Archive(f"{base}/modelnet_c.zip", "md5:0"))
    with socket.socket() as deaf:  # bound and not listening, so it refuses
        deaf.bind(("127.0.0.1", 0))
        source = replace(modelnetc.SOURCE, url=f"http://127.0.0.1:{deaf.getsockname()[1]}/a.zip", copies=faulty)
        with pytest.raises(UnavailableError, match=r"not reached;.*404.*not a zip.*MD5"):
            source.locate()
        assert not any(data_folder().iterdir())
        good = Archive(f"{base}/modelnet_c.zip", f"sha256:{digest}")
        assert replace(source, copies=(*faulty, good)).locate() == data_folder() / "modelnet_c"
    assert [path.name for path in data_folder().iterdir()] == ["modelnet_c"]


def test_two_data_sets_whose_folders_differ_only_in_case_are_told_apart():
    (data_folder() / "ModelNet40/bed/train").mkdir(parents=True)
    if not (data_folder() / "modelnet40").exists():
        (data_folder() / "modelnet40").symlink_to("ModelNet40")
    assert modelnet40.SOURCE.find() is None and modelnet_off.SOURCE.find() == data_folder() / "ModelNet40"
    (data_folder() / "ModelNet40/bed/train").rmdir()
    (data_folder() / "modelnet40/ply_data_test0.h5").touch()
    assert modelnet40.SOURCE.find() == data_folder() / "modelnet40"
    with pytest.raises(UnavailableError, match="modelnet40_meshes exists"):
        modelnet_off.SOURCE.locate()
