"""Let pytest run the notebooks: each is one test, run by `nbdev_test` in a process of its own.

Cells flagged `slow` need a download or the files in CMM_TEST_DATA, and cells flagged `cuda` need a card. Where that
is missing, the rest of the notebook runs, and the flagged cells are reported as skipped.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


def why_not(flag):
    if flag == "slow":
        return None if os.environ.get("CMM_TEST_DATA") else "CMM_TEST_DATA is not set"
    import torch

    return None if torch.cuda.is_available() else "there is no CUDA card"


def pytest_collect_file(parent, file_path):
    return Notebook.from_parent(parent, path=file_path) if file_path.suffix == ".ipynb" else None


class Notebook(pytest.File):
    def collect(self):
        sources = ["".join(cell["source"]) for cell in json.loads(self.path.read_bytes())["cells"]]
        flags = {flag: why_not(flag) for flag in re.findall(r"^# ?\| ?(slow|cuda)$", "\n".join(sources), re.M)}
        yield Cells.from_parent(self, name="cells", flags=[flag for flag, reason in flags.items() if not reason])
        for flag, reason in flags.items():
            if reason:
                skipped = Cells.from_parent(self, name=f"{flag} cells", flags=[flag])
                skipped.add_marker(pytest.mark.skip(reason))
                yield skipped


class Cells(pytest.Item):
    def __init__(self, *, flags, **arguments):
        super().__init__(**arguments)
        self.flags = flags

    def runtest(self):
        command = [Path(sys.executable).with_name("nbdev_test"), "--path", self.path, "--flags", " ".join(self.flags)]
        result = subprocess.run(command, cwd=self.config.rootpath, capture_output=True, text=True)
        if result.returncode:
            pytest.fail(result.stdout + result.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, 0, f"{self.path.name}: {self.name}"
