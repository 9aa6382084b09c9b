"""A machine that is out of disk, memory or writable folders."""

import numba.core.caching
import numpy as np
import pytest
import torch

from focuskit import FocuskitError
from focuskit.data.samples import Samples
from focuskit.support.compiling import kernel
from focuskit.support.files import write_text
from focuskit.training.state import save_state
from focuskit_pointcloud import io
from focuskit_pointcloud.data.h5 import write_h5

POINTS = np.random.default_rng(0).random((20_000, 3))
WRITERS = {
    "run.resume": lambda path: save_state(path, {}, {"weights": torch.from_numpy(POINTS)}),
    "set.h5": lambda path: write_h5(path, Samples(torch.from_numpy(POINTS[None]), torch.zeros(1))),
    "run.json": lambda path: write_text(path, "x" * 100_000),
    **dict.fromkeys(
        ["a.laz", "a.las", "a.ply", "a.pcd", "a.npy", "a.npz", "a.h5"], lambda path: io.write(path, POINTS)
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_one_line_and_keeps_the_old_file(tmp_path, name):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / name, resource.getrlimit(resource.RLIMIT_FSIZE)
    WRITERS[name](path)
    old = path.read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(FocuskitError, match=f"{name} cannot be written: File too large$"):
            WRITERS[name](path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [old]


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_is_one_line(cli, monkeypatch, allocate):
    monkeypatch.setattr("focuskit.inventory.list_data", lambda: allocate(2**55))
    ran = cli("data", "list")
    assert ran.code == 1 and ran.err.startswith("error: out of memory") and ran.err.count("\n") == 1


def test_a_kernel_runs_with_nowhere_to_cache_it(monkeypatch):
    def refuse(locator):
        raise PermissionError

    def twice(number):
        return 2 * number

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel(twice)(3) == 6
