import subprocess
import sys

import numba
import pytest

from focuskit.support import compiling

PROGRAM = """
import sys
import numpy as np
from focuskit.support.compiling import kernel

@kernel
def ends(values):
    return values[0] + values[-1]

print(ends(np.arange(11.0)), "numba.np.arraymath" in sys.modules)
"""


@pytest.mark.skipif(numba.version_info.short not in compiling._CHECKED, reason="this numba keeps its own cache")
def test_a_cached_kernel_loads_without_the_compiler(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    runs = [subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True).split() for _ in range(2)]
    assert runs == [["10.0", "True"], ["10.0", "False"]]
