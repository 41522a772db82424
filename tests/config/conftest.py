import pytest

from regx.config import load_config, parse_setting


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def load(tmp_path):
    """Load YAML text as project/sales.yaml; unless it has a data section, line 1 gives one."""

    def load(text="", *settings):
        path = tmp_path / "project" / "sales.yaml"
        path.parent.mkdir(exist_ok=True)
        head = "" if "data:" in text else "data: {path: t.csv, target: y}\n"
        path.write_bytes((head + text).encode())
        return load_config(path, [parse_setting(setting) for setting in settings])

    return load
