"""Any text or bytes given as a table, a config or a model gives a result or a clear error.

Noise is refused at once, so most inputs are valid ones with a few changes.
"""

import gzip
import io
import json
import re
import zipfile
from contextlib import contextmanager
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regx
from regx.config import dump_config, load_config
from regx.table.formats.opening import open_table
from regx.table.table import ReadOptions

from support import ROOT, family_columns, mixed_columns, run_on, write_csv
from table_files import read_table, write_parquet, write_xlsx

CASES = ROOT / "tests/table/cases"
COLUMNS = {
    "id": [f"{row:03}" for row in range(12)],
    "day": [date(2024, 1 + row, 13) for row in range(12)],
    "town": ["Ayr", 'Ely, "Fen"', None] * 4,
    "price": [f"${row * 37 % 11},250.5" for row in range(1, 11)] + ["NA", "$3"],
    "wait": [f"{row}h {row * 7 % 60}m" for row in range(12)],
    "power": [f"{50 + row * 5 % 7} bhp" for row in range(12)],
    "x": [row * 5 % 12 / 4 for row in range(12)],
    "y": [row * 7 % 12 + 0.5 for row in range(12)],
}
TABLE_PIECES = [
    *"\"',;|:\t\n\r #%$()-+.e0\0\ufeff\xa0²٣",
    *["\r\n", "\n\n", "sep=;\n", "1e999", "1e308", "-1e308", "1e-320", "9" * 30, "inf", "NaN"],
    *["#N/A", "Total", "31/02/2024", "01/02/03", "2024-W54", "25:61", "PT", "1,5", "1.234", "TRUE"],
]
READING_OPTIONS = {
    "header": st.booleans() | st.integers(1, 4),
    "delimiter": st.sampled_from([",", ";", "whitespace", "0"]),
    "decimal": st.sampled_from(".,"),
    "encoding": st.sampled_from(["cp1252", "utf-16", "utf-7"]),
    "date_format": st.sampled_from(["%d/%m/%Y", "%Y", "%Y-%m-%d%z"]),
    "missing_values": st.sampled_from([("0",), ("", "Ayr"), ("1e999",)]),
    "coerce": st.sampled_from([("x",), ("day", "price", "wait", "power", "y")]),
    "keep_blank_rows": st.booleans(),
}
# Arrow types that are stored as integers, any of which a file may hold.
INTEGER_TYPES = {
    32: [pa.date32(), pa.time32("ms"), pa.float32(), pa.uint32(), pa.binary(4)],
    64: [
        pa.time64("ns"),
        pa.float64(),
        pa.uint64(),
        *map(pa.timestamp, ["ms", "ns"]),
        *map(pa.duration, ["s", "ns"]),
    ],
}
WANTS = st.sampled_from(["auto", "number", "text", "date", "code", "duration"])
XML_PIECES = [
    "",
    "0",
    "-1",
    "70000",
    "1e999",
    "nan",
    "A1",
    "A:B",
    "s",
    "b",
    "d",
    "e",
    "n",
    "<",
    "x",
]

CONFIG = """\
name: trial
data:
  path: t.csv
  target: y
  drop: [id]
  missing_values: [ NA, ?, - ]
  placeholders: {x: [-999]}
  target_range: [0, ]
  header: 1
  encoding: utf-8
features:
  polynomial: [1, 2]
  interactions: [[town, x]]
  bounds: {x: [, 5]}
  groups: {both: [x, power]}
holdout: {size: 0.2}
cv: {folds: 3, rule: 1se}
models:
  lasso: &grid {alphas: {min: 0.01, max: 10, count: 5}}
  elastic_net: {<<: *grid, l1_ratio: {min: 0.1, max: 1, count: 3}}
  additive: {pairs: 2}
stability: {model: lasso}
expect:
  cv: {selected.alpha: {value: 0.10, tolerance: 1e-2}, rows.read: [12]}
"""
CONFIG_PIECES = [
    *"\"'[]{},:?-#&*!|>%@`~ \t\n\r\0\x85\ufeff²",
    *["[]", "{}", "[[]]", "null", "*grid", "<<: ", "\n  ", "\n- ", "? ", "---\n", "!!binary "],
    *["-1", "0", "1e999", "1e308", "1e-320", "nan", "9" * 5000, '"\\ud800"', '"\\0"', "true", "y"],
]
JSON_VALUES = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        2,
        10**30,
        0.5,
        1e308,
        -1e308,
        float("nan"),
        "",
        "a",
        "town",
        "\ud800",
        [],
        [[]],
        [0],
        ["a"],
        {},
    ]
)


@contextmanager
def result_or_clear_error():
    try:
        yield
    except regx.RegxError as error:
        assert re.search(r"\w", error.message)


@st.composite
def edited(draw, text, pieces):
    """Draw the text with a few of its words or symbols replaced, repeated, moved or cut off."""
    tokens = re.findall(r"[\w.]+|\W", text)
    # A seeded generator spreads the edits evenly, where hypothesis would favour the start.
    random = draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.integers(1, 4))):
        start = random.randrange(len(tokens) + 1)
        stop = start + random.choice([0, 1, 1, 1, 1, 3, 20, len(tokens)])
        replacements = st.sampled_from([*pieces, *[""] * 5]) | st.just(
            random.choice(tokens or [""])
        )
        tokens[start:stop] = [draw(replacements | st.text(max_size=3))]
    return "".join(tokens)


@st.composite
def damaged(draw, data):
    """Draw the bytes with a few of them overwritten, inserted or removed."""
    random = draw(st.randoms(use_true_random=True))
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        start = random.randrange(len(data))
        data[start : start + 1] = random.randbytes(random.choice([0, 1, 1, 1, 1, 1, 2]))
    return bytes(data)


@st.composite
def with_edited_xml(draw, workbook):
    """Draw the workbook with one of its parts changed, in a zip file that is still sound."""
    random = draw(st.randoms(use_true_random=True))
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    name = random.choice([*parts, *["xl/worksheets/sheet1.xml", "xl/workbook.xml"] * 4])
    # An attribute's value, an element's text, or a whole empty element.
    places = re.finditer(r'(?<==")[^"]*|(?<=>)[^<>]+', parts[name])
    place = random.choice([*places, *re.finditer(r'<[^<>]*/>| \w+="[^"]*"', parts[name])])
    parts[name] = (
        parts[name][: place.start()] + random.choice(XML_PIECES) + parts[name][place.end() :]
    )
    changed = io.BytesIO()
    with zipfile.ZipFile(changed, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return changed.getvalue()


@st.composite
def with_changed_entry(draw, document):
    """Draw the JSON document with one entry, at any depth, replaced, removed or repeated."""
    random = draw(st.randoms(use_true_random=True))
    document = json.loads(json.dumps(document))
    parent = document
    key = random.choice([*document, *["terms", "by_class", "columns"] * 3])
    parent.setdefault(key, None)
    while isinstance(parent[key], dict | list) and parent[key] and random.random() < 0.85:
        parent = parent[key]
        key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    change = random.choice(["replace", "replace", "remove", "repeat"])
    if change == "remove":
        del parent[key]
    elif change == "repeat" and isinstance(parent, list):
        parent.append(parent[key])
    else:
        parent[key] = draw(JSON_VALUES)
    return json.dumps(document)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with one valid table in each format."""
    folder = tmp_path_factory.mktemp("inputs")
    write_csv(folder / "t.csv", **COLUMNS)
    write_xlsx(folder / "t.xlsx", [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)])
    write_parquet(folder / "t.parquet", COLUMNS, compression="none")
    return folder


@pytest.fixture(scope="module")
def models(folder):
    """Valid models of several kinds, each with a table that it can score."""
    ridge = {"ridge": {"alphas": 1}}
    runs = [
        (mixed_columns(60), {"models": {"additive": {"alphas": 0.1, "pairs": ["size", "age"]}}}),
        (mixed_columns(60), {"features__polynomial": 2, "features__interactions": ["town", "age"]}),
        (family_columns("multinomial", 90), {}),
        (family_columns("poisson", 60), {"data__exposure": "years"}),
        (family_columns("cox", 60), {"data__event": "ended"}),
    ]
    models = []
    for columns, keys in runs:
        table = write_csv(folder / "training.csv", **columns)
        models.append((run_on("cv", table, **{"models": ridge} | keys).model.to_dict(), columns))
    return models


def test_the_inputs_are_valid_before_they_are_changed(folder):
    for name in ("t.csv", "t.xlsx", "t.parquet"):
        assert read_table(folder / name).values["power"][:2] == [50, 55]
    (folder / "valid.yaml").write_text(CONFIG)
    assert load_config(folder / "valid.yaml").cv.folds == 3


@settings(max_examples=200)
@given(st.data(), st.fixed_dictionaries({}, optional=READING_OPTIONS) | st.just({}))
def test_any_text_as_a_table(folder, data, options):
    valid = (folder / "t.csv").read_text().replace(",", data.draw(st.sampled_from(",,; \t")))
    soup = st.lists(st.sampled_from(TABLE_PIECES)).map("".join)
    text = data.draw(edited(valid, TABLE_PIECES) | soup | st.text())
    path = folder / "changed.csv"
    path.write_bytes(text.encode())
    with result_or_clear_error():
        names = open_table(path, ReadOptions(**options)).names
        wanted = data.draw(st.none() | st.dictionaries(st.sampled_from(names), WANTS))
        read_table(path, wanted, **options)


@settings(max_examples=60)
@given(st.data())
def test_any_text_as_the_table_of_a_run(folder, data):
    path = folder / "changed.csv"
    path.write_bytes(data.draw(edited((folder / "t.csv").read_text(), TABLE_PIECES)).encode())
    with result_or_clear_error():
        run_on("check", path, data__coerce=list(COLUMNS)[1:])


@settings(max_examples=200)
@given(st.data(), st.sampled_from(["csv", "csv.gz", "xlsx", "parquet"]))
def test_any_bytes_as_a_table(folder, data, suffix):
    valid = (folder / f"t.{suffix.removesuffix('.gz')}").read_bytes()
    if suffix == "csv.gz":
        valid = gzip.compress(valid, mtime=0)
    path = folder / f"changed.{suffix}"
    path.write_bytes(data.draw(damaged(valid) | st.binary()))
    with result_or_clear_error():
        read_table(path)


@settings(max_examples=100)
@given(st.data(), st.sampled_from([32, 64]), WANTS)
def test_any_bits_in_a_typed_column(folder, data, bits, want):
    integers = st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) | st.none()
    stored = pa.array(data.draw(st.lists(integers, min_size=1, max_size=5)), f"int{bits}")
    column = stored.view(data.draw(st.sampled_from(INTEGER_TYPES[bits])))
    path = write_parquet(folder / "changed.parquet", {"x": column})
    with result_or_clear_error():
        read_table(path, {"x": want})


@settings(max_examples=80)
@given(st.data())
def test_any_xml_in_a_workbook(folder, data):
    path = folder / "changed.xlsx"
    valid = data.draw(
        st.sampled_from([folder / "t.xlsx", CASES / "merged.xlsx", CASES / "uncalculated.xlsx"])
    )
    path.write_bytes(data.draw(with_edited_xml(valid.read_bytes())))
    with result_or_clear_error():
        read_table(path)


@settings(max_examples=200)
@given(st.one_of(edited(CONFIG, CONFIG_PIECES).map(str.encode), damaged(CONFIG.encode())))
def test_any_text_as_a_config(folder, content):
    path = folder / "changed.yaml"
    path.write_bytes(content)
    try:
        config = load_config(path)
    except regx.RegxError as error:
        assert error.message.startswith("changed.yaml")
        return
    path.write_text(dump_config(config), encoding="utf-8")
    assert load_config(path) == config
    with result_or_clear_error():
        regx.run("check", path)


@settings(max_examples=200)
@given(st.data())
def test_any_text_as_a_model(folder, models, data):
    document, columns = data.draw(st.sampled_from(models))
    path = folder / "model.json"
    path.write_text(data.draw(with_changed_entry(document)))
    with result_or_clear_error():
        regx.load_model(path).predict(columns)
