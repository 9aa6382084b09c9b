"""Follows a page of the manual as a reader would: every block, in order, in an empty folder."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import pytest

from focuskit.modality import installed

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
SAVE_AS = re.compile(r"Save\s+this\s+as\s+`(.+?)`")
RUN_BY_CI = {"pip install .", 'pip install -e ".[dev]"', "pytest -n 2"}  # see .ci/run and .ci/check_release
LOOPBACK = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


class Reader:
    """It keeps the `names` that the Python blocks defined, what each command `printed`, and the text blocks `shown`."""

    def __init__(self, cli, module):
        self.cli, self.names = cli, vars(module)
        self.printed, self.shown, self.not_downloaded = [], [], []

    def follow(self, page):
        text, end = (ROOT / page).read_text("utf-8"), 0
        actions = {"python": self.python, "sh": self.shell, "toml": self.install, "text": self.shown.append}
        blocks = list(BLOCK.finditer(text))
        assert 2 * len(blocks) == text.count("```"), "a block is indented or not closed"
        for block in blocks:
            language, code = block.groups()
            name = SAVE_AS.search(text, end, block.start())
            end = block.end()
            if name:
                Path(name[1]).write_text(code, "utf-8")
            else:
                actions[language](code)
        return self

    def python(self, code):
        exec(code, self.names)

    def shell(self, code):
        for line in code.replace("\\\n", "").splitlines():
            if line not in RUN_BY_CI:
                program, *words = shlex.split(line, comments=True)
                {"focuskit": self.focuskit, "torchrun": self.torchrun}[program](words)

    def focuskit(self, words):
        expanded = [sorted(Path().glob(word)) if "*" in word else [word] for word in words]
        ran = self.cli(*(word for each in expanded for word in each))
        if "Hugging Face cache" in ran.err:
            self.not_downloaded.append(shlex.join(words))
            return
        assert ran.code == 0, (words, ran.err)
        self.printed.append(ran.out)

    def torchrun(self, words):
        environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        if sys.platform == "linux":
            environment["GLOO_SOCKET_IFNAME"] = "lo"
        command = [sys.executable, "-m", "torch.distributed.run", *LOOPBACK, *words]
        self.printed.append(subprocess.check_output(command, env=environment, text=True, timeout=600))

    def install(self, code):
        """Register the entry points of a `pyproject.toml`, as installing it would."""
        info = Path("page-0.dist-info")
        info.mkdir()
        (info / "METADATA").write_text("Name: page\nVersion: 0\n")
        lines = []
        for group, points in tomllib.loads(code)["project"]["entry-points"].items():
            lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))
        installed.cache_clear()


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Follows a page in the working folder, and gives the `Reader`. Its Python blocks are the module `my_package`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = ModuleType("my_package")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    reader = Reader(cli, module)
    yield reader.follow
    installed.cache_clear()
    for saved in tmp_path.glob("*.py"):
        sys.modules.pop(saved.stem, None)
    if reader.not_downloaded:
        pytest.skip(f"not run, since the model has not been downloaded: {reader.not_downloaded}")
