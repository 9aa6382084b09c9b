import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import h5py
import numpy as np
import pytest

from focuskit.data.sources import UnavailableError, data_folder
from focuskit_pointcloud.corruptions import MODELNET_C
from focuskit_pointcloud.data import modelnetc, open_clouds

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
