"""A large text file is parsed once, and gives what parsing it in every pass does."""

import errno
import io

import numpy as np
import pytest

import regx
from regx.table.formats import delimited, kept, records

from support import mixed_columns, run_on, write_csv


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "PART_BYTES", 8000)
    monkeypatch.setattr("regx.engine.plan.STREAM_CELLS", 0)
    return write_csv(tmp_path / "t.csv", **mixed_columns())


def test_each_part_is_split_once(table, monkeypatch):
    lines = []
    split_columns = records.split_columns

    def split_and_record(data, delimiter, layout, origin, first_line):
        lines.append(first_line)
        return split_columns(data, delimiter, layout, origin, first_line)

    monkeypatch.setattr(records, "split_columns", split_and_record)
    monkeypatch.setattr(kept, "KEPT_BYTES", 0)
    run_on("cv", table, models="lasso")
    assert len(lines) == len(set(lines)) > 2


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_kept_columns_give_the_same_results(table, monkeypatch, delimiter):
    rng = np.random.default_rng(0)
    columns = mixed_columns() | {
        "order_id": [f"{k:05}" for k in range(400)],
        "zip_code": rng.choice([1011, 2022, 3033], 400),
        "temp": np.where(rng.random(400) < 0.1, -999, rng.normal(15, 5, 400).round(1)),
        "mass": [f"{value:.2f} kg" for value in rng.uniform(1, 9, 400)],
        "count": [*rng.integers(900, size=399), "1.234" if delimiter == ";" else 1234],
        "stock": rng.choice(["1", "2.5", "7", "gone"], 400),
    }
    text = write_csv(table, **columns).read_text()
    if delimiter == ";":
        text = text.replace(",", ";").replace(".", ",").replace(";1,234;", ";1.234;")
    table.write_text(text)
    settings = {"models": "ridge", "holdout__size": 0.2, "data__missing_values": ["gone"]}
    parsed = run_on("cv", table, **settings)
    monkeypatch.setattr(kept, "KEPT_BYTES", 0)
    result = run_on("cv", table, **settings)
    np.testing.assert_equal(result.tables, parsed.tables)
    assert result.model.to_dict() == parsed.model.to_dict()


def test_a_full_disk_is_a_clear_error_and_earlier_results_stay(table, tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            if self.tell() > 5000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[:700])

    settings = {"data.target": "y", "models": "lasso"}
    file = Full()
    regx.run("cv", table, settings, out=tmp_path / "out")
    before = (tmp_path / "out/cv/model.json").read_text()
    monkeypatch.setattr(kept, "KEPT_BYTES", 0)
    monkeypatch.setattr(kept.tempfile, "TemporaryFile", lambda **_: file)
    with pytest.raises(regx.RegxError, match=r"(?s)No space left on device.*TMPDIR"):
        regx.run("cv", table, settings | {"models": "ridge"}, out=tmp_path / "out")
    assert (file.closed, (tmp_path / "out/cv/model.json").read_text()) == (True, before)
