"""Starting the program: an early Ctrl-C, and nowhere to keep the compiled solver."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import regx


@pytest.mark.parametrize(
    "module", ["regx.cli.ctrl_c", "logging", "regx.cli.console", "typer", "numba", "pydantic"]
)
def test_ctrl_c_during_any_import_exits_130_with_no_traceback(tmp_path, module):
    program = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Press:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Press())
from regx.cli import main
main()
"""
    command = [sys.executable, "-c", program, "cv", "retail", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (130, "interrupted; earlier results are untouched.\n")


def test_it_runs_where_neither_the_install_nor_the_home_folder_can_be_written(tmp_path):
    # Root ignores permissions, so a file stands where each cache folder would be made.
    install, home = tmp_path / "install", tmp_path / "home"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(regx.__file__).parent, install / "regx", ignore=ignore)
    for blocked in [home, *(p.with_name("__pycache__") for p in install.rglob("__init__.py"))]:
        blocked.touch()
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_", "MPL"))}
    done = subprocess.run(
        [sys.executable, "-m", "regx", "cv", "retail", "--json"],
        cwd=tmp_path,
        env=kept | {"HOME": str(home), "PYTHONPATH": str(install)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "NUMBA_CACHE_DIR" in done.stderr) == (0, True), done.stderr
    assert json.loads(done.stdout)["rows"]["read"] == 720
