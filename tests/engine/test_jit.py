"""Cached machine code is used until anything that went into it changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import regx

KERNELS = """
from regx.engine import helpers
from regx.engine.constants import FACTOR
from regx.engine.jit import kernel

@kernel(None)
def ratio(x, y):
    return helpers.shifted(FACTOR * x) / y
"""
HELPERS = """
from regx.engine.jit import kernel

@kernel(None)
def shifted(x):
    return x + 1.0
"""
PROGRAM = """
from regx.engine.kernels import ratio
print(ratio(1.0, 1.0), "cached" if ratio.stats.cache_hits else "compiled", end=" ")
try:
    print(ratio(1.0, 0.0))
except ZeroDivisionError:
    print("raises")
"""


def test_a_change_to_a_constant_a_helper_or_a_flag_is_compiled(tmp_path):
    source, engine = Path(regx.__file__).parent, tmp_path / "regx/engine"
    engine.mkdir(parents=True)
    for name in ("errors.py", "engine/jit.py"):
        shutil.copy(source / name, engine.parent / name)
    for folder in (engine.parent, engine):
        (folder / "__init__.py").write_text('"""A package."""\n')
    for name, text in {"kernels": KERNELS, "helpers": HELPERS, "constants": "FACTOR = 2.0"}.items():
        (engine / f"{name}.py").write_text(text)

    def run():
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    def edit(name, old, new):
        (engine / name).write_text((engine / name).read_text().replace(old, new))

    assert run() == "3.0 compiled inf"
    assert run() == "3.0 cached inf"
    edit("constants.py", "2.0", "5.0")
    assert run() == "6.0 compiled inf"
    edit("helpers.py", "1.0", "2.0")
    assert run() == "7.0 compiled inf"
    edit("jit.py", 'error_model="numpy"', 'error_model="python"')
    assert run() == "7.0 compiled raises"


@pytest.mark.parametrize(
    ("arguments", "code"), [(["-m", "regx", "cv"], 2), (["-c", "import regx; regx.run"], 1)]
)
def test_turning_the_compiler_off_is_a_clear_error(tmp_path, arguments, code):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=tmp_path,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == code
    assert "NUMBA_DISABLE_JIT is set" in done.stderr
