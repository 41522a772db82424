"""A single row skips most of the reading, and gets just what a table of that row gets."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from saved_models import dated, fitted

import regx
from regx.model import one_row

CELLS = {
    "size": [0.25, -1.5, 7.0, 999.0, -88.0, None, "0.5"],
    "age": [1.0, -999.0, 30.0, np.nan],
    "town": ["north", "south", "NORTH", "isle", "unknown", None],
    "member": [True, False, "yes"],
    "flag": [0, 1, 2, True],
    "shop": ["shop a", "shop b"],
    "zone": [1, 2.0, 9],
    "years": [0.5, 1.5],
}


@pytest.mark.parametrize("name", ["curves", "products", "log", "poisson", "multinomial", "cox"])
def test_a_row_gets_what_a_table_of_it_gets(name, monkeypatch):
    model = regx.Model(fitted(name).saved)
    read = []
    start = one_row.start_prediction
    monkeypatch.setattr(one_row, "start_prediction", lambda *given: read.append(1) or start(*given))
    rng = np.random.default_rng(0)
    for _ in range(40):
        row = {column: cells[rng.integers(2)] for column, cells in CELLS.items()}
        odd = rng.choice(list(CELLS))
        row[odd] = CELLS[odd][rng.integers(len(CELLS[odd]))]
        if name == "curves":
            row["y"] = rng.normal()
        as_table = model.predict(pa.table({column: [cell] for column, cell in row.items()}))
        result = model.predict(row)
        assert result.summary == as_table.summary
        np.testing.assert_equal(result.tables, as_table.tables)
    assert 0 < len(read) < 30


def test_a_frame_a_dict_of_lists_and_a_dict_of_cells_are_the_same_row():
    model, rows = dated("dates")
    row = rows.iloc[3].to_dict()
    results = [
        model.predict(table)
        for table in (row, pd.DataFrame([row]), {k: [v] for k, v in row.items()})
    ]
    expected = model.predict(rows).tables["predictions"]["prediction"][3]
    assert [result.tables["predictions"]["prediction"].tolist() for result in results] == [
        [expected]
    ] * 3


def test_a_model_that_has_scored_a_row_can_be_pickled():
    model = regx.Model(fitted("curves").saved)
    row = {column: cells[0] for column, cells in CELLS.items()}
    before = model.predict(row).tables
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).predict(row).tables, before)
