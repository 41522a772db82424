import gc
import os
import shutil
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from regx.cli import run

# The workers, which start after this, have a core each. More threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Property tests draw the same examples on every run, and are never timed.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keep the garbage collector from searching the libraries and the tests again and again."""
    gc.freeze()


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="module")
def empty_pictures():
    """Write each chart as an empty file, for tests that look at none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("regx.output.files.png", lambda chart: b"")
        yield


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        yield browser


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return invoke
