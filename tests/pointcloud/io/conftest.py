import numpy as np
import pytest

from focuskit_pointcloud import io


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes under a name, and gives the path."""

    def make(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return make


@pytest.fixture
def cleaned():
    """Writes a file again without the rows of a mask, and gives the new path."""

    def clean(path, outliers, suffix=None, mark=False):
        out = path.with_name(f"out{suffix or path.suffix}")
        io.write_cleaned(io.read(path), out, np.array(outliers, bool), mark)
        return out

    return clean
