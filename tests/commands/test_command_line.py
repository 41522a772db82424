"""The contract of the commands: files, streams, exit codes and flags."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from regx.config import load_config
from regx.output.folder import publish

from support import ROOT, correlated_data, mixed_columns, write_arrays, write_csv

EXPERIMENTS = ["paths", "cv", "duplicates", "stability"]


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


@pytest.mark.parametrize("command", EXPERIMENTS)
def test_a_bare_command_runs_the_retail_example_and_prints_exactly_its_summary(cli, command):
    code, out, err = cli(command, "--json")
    folder = Path("outputs/retail", command)
    assert (code, out) == (0, (folder / "summary.json").read_text())
    assert "retail example" in err
    summary = strict_json(out)
    assert [summary["rows"][key] for key in ("read", "train", "test")] == [720, 576, 144]
    assert 0 <= summary["max_kkt"] <= 1e-6
    assert {"versions", "seeds", "data_sha256"} <= set(summary["provenance"])
    assert {path.suffix for path in folder.glob("[!.]*")} == {".json", ".csv", ".png", ".yaml"}


def test_the_bare_command_prints_the_retail_figures(cli):
    out = cli("cv", "--strict-pipeline").out
    assert all(
        figure in out for figure in ("0.94267", "13.627", "0.051795", "13.611", "13.989", "15.138")
    )


def test_the_shipped_retail_config_is_the_built_in_example():
    shipped = load_config(ROOT / "configs/retail.yaml")
    assert shipped.model_dump(exclude={"expect"}) == load_config(None).model_dump(
        exclude={"expect"}
    )


def test_the_resolved_config_reruns_to_the_same_bytes_on_any_number_of_threads(cli, tmp_path):
    x, y = correlated_data(300, 60, seed=0, rho=0.92)
    write_arrays(tmp_path / "t.csv", x, y, town=mixed_columns(300)["town"])
    flags = ["--target", "y", "--model", "lasso", "--seed", "3", "--set", "stability.pairs=5"]
    assert cli("report", "t.csv", *flags, "--jobs", "1", "--out", "o").code == 0
    first = contents(tmp_path / "o")
    assert cli("report", "o/report/config.yaml", "--jobs", "3", "--out", "o").code == 0
    assert contents(tmp_path / "o") == first


def test_a_default_report_with_curves_and_a_link_is_the_same_on_two_threads(cli, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    y = np.exp(np.abs(x[:, 0]) + x[:, 1] + rng.normal(0, 0.2, 300))
    write_arrays(tmp_path / "t.csv", x, y)
    flags = ["--target", "y", "--set", "stability.pairs=3", "--out", "o"]
    assert cli("report", "t.csv", *flags, "--jobs", "1").code == 0
    first = contents(tmp_path / "o")
    assert '"link": "log"' in (tmp_path / "o/cv/summary.json").read_text()
    assert cli("report", "t.csv", *flags, "--jobs", "2").code == 0
    assert contents(tmp_path / "o") == first


def test_cv_starts_without_the_libraries_that_are_slowest_to_import(tmp_path):
    write_arrays(tmp_path / "t.csv", *correlated_data(100, 3, seed=0))
    script = (
        "import sys; from regx.cli import run; assert run(['cv', 't.csv', '--target', 'y']) == 0; "
        "sys.exit(sorted({'pandas', 'sklearn', 'scipy.stats'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_flags_win_over_the_config_and_set_their_keys(cli, tmp_path):
    x, y = correlated_data(100, 4, seed=0)
    write_arrays(tmp_path / "new.csv", x, y, g=np.arange(100) // 5, k=np.arange(100) % 3)
    (tmp_path / "c.yaml").write_text(
        "data: {path: old.csv, target: z}\ncv: {folds: 9, rule: min}\n"
    )
    flags = "--data new.csv --target Y --drop x0,x1 --categorical k --group g --model elastic_net"
    flags += " --l1-ratio 0.25 --folds 3 --seed 5 --no-strict-pipeline --set cv.rule=1se"
    summary = json.loads(cli("cv", "c.yaml", *flags.split(), "--json").out)
    assert list(summary["selected"]["coefficients"]) == ["x2", "x3", "k=0", "k=1", "k=2"]
    assert (list(summary["models"]), summary["selected"]["l1_ratio"]) == (["elastic_net"], 0.25)
    cv = yaml.safe_load(Path("outputs/c/cv/config.yaml").read_text())["cv"]
    expected = {"folds": 3, "seed": 5, "group": "g", "strict_pipeline": False, "rule": "1se"}
    assert {key: cv[key] for key in expected} == expected


def test_the_options_of_each_command_add_their_figures(cli):
    for command in (
        "paths --sweep 1 --test-scores --geometry visits clicks",
        "cv quadratic --set features.polynomial=[1,2,3] --cross-check",
        "duplicates --inject discount --noise 0.1",
    ):
        assert cli(*command.split(), "--out", ".").code == 0
    drawn = {str(path.with_suffix("")) for path in Path().glob("*/*.png")}
    wanted = "paths/sweep paths/test_scores paths/geometry cv/degrees cv/surface cv/curves"
    assert drawn >= {*wanted.split(), "duplicates/injection"}


@pytest.mark.parametrize(
    "settings",
    [
        ["--model", "ols"],
        ["--set", "models={lasso: {alphas: 1e9}}"],
        ["--set", "models={elastic_net: {alphas: [0, 1], l1_ratio: [0, 1]}, ridge: {alphas: 0}}"],
        [
            "--model",
            "relaxed_lasso,adaptive_lasso",
            "--set",
            "cv.metric=r2",
            "--set",
            "holdout.size=0",
        ],
    ],
)
def test_a_report_can_be_drawn_for_any_grid(cli, settings):
    assert cli("report", "retail", *settings, "--set", "stability.pairs=3").code == 0
    assert "<h2>Where the model is wrong</h2>" in Path("outputs/retail/report.html").read_text()


@pytest.mark.parametrize(("rows", "columns"), [(6, 1), (12, 40)])
def test_a_tiny_table_gets_a_report(cli, tmp_path, rows, columns):
    write_arrays(tmp_path / "t.csv", *correlated_data(rows, columns, seed=0))
    code, out, _ = cli(
        "report", "t.csv", "--target", "y", "--model", "lasso", "--set", "stability.pairs=3"
    )
    assert code == 0
    assert "Choosing the model on those rows flatters it." in " ".join(out.split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["cv", "retial"], 'did you mean "retail"'),
        (["cv", "t.csv"], "--target"),
        (["cv", "t.csv", "--target", "why"], 'no column "why"'),
        (["cv", "t.csv", "--target", "y", "--folds", "500"], "500 folds need"),
        (["cv", "t.csv", "--target", "y", "--set", "cv.fold=3"], 'did you mean "folds"'),
        (["cv", "t.csv", "--target", "y", "--model", "laso"], "lasso"),
        (["cv", "t.csv", "--target", "y", "--jobs", "0"], "at least 1"),
        (["cv", "bad.csv", "--target", "y"], 'line 3, column "x": "call us"'),
        (["cv", "--no-such-flag"], "No such option"),
        (["predict", "t.csv", "t.csv"], "Missing option"),
        (["predict", "t.csv", "t.csv", "-o", "scored.csv"], "not JSON"),
    ],
)
def test_bad_input_gives_a_short_error_and_leaves_earlier_results_whole(
    cli, tmp_path, arguments, words
):
    write_arrays(tmp_path / "t.csv", *correlated_data(60, 2, seed=0))
    (tmp_path / "bad.csv").write_text(
        "x,y\n1,2\ncall us,3\n" + "".join(f"{k},{k % 5}\n" for k in range(30))
    )
    publish(tmp_path / "o", {"cv/summary.json": b"earlier"})
    before = contents(tmp_path)
    code, out, err = cli(*arguments, *(["--out", "o"] if arguments[0] == "cv" else []))
    assert (code, out, contents(tmp_path)) == (2, "", before)
    assert words in err
    assert len(err.splitlines()) <= 4


def test_init_writes_a_config_that_runs_and_never_overwrites_an_edited_one(cli, tmp_path):
    (tmp_path / "data").mkdir()
    write_csv(
        tmp_path / "data/sales.csv",
        **mixed_columns(),
        order_id=np.arange(400),
        no=np.arange(400.0) % 7,
    )
    code, out, _ = cli(
        "init", "data/sales.csv", "--target", "y", "--drop", "no", "--set", "cv.folds=3"
    )
    text = Path("sales.yaml").read_text()
    assert code == 0
    assert "labels rows" in out
    assert "order_id" in text
    assert "# scale: true" in text
    config = load_config("sales.yaml")
    assert config.data.path == tmp_path / "data/sales.csv"
    assert config.data.drop == ("no",)
    assert config.cv.folds == 3
    edited = text.replace("\n  # ", "\n  ")
    Path("sales.yaml").write_text(edited)
    assert load_config("sales.yaml").model_dump() == config.model_dump()
    assert cli("init", "data/sales.csv", "--target", "y").code == 2
    assert Path("sales.yaml").read_text() == edited


def test_names_stay_text_in_the_terminal_and_are_inert_in_csv(cli, tmp_path):
    names = [
        "no",
        "010",
        "=SUM(A1)",
        "<script>",
        "[kg]",
        "_id",
        "cost $ per $",
        "[/b]:smile:",
        "\x1b[2Jgone",
    ]
    x, y = correlated_data(200, len(names), seed=0, informative=9)
    levels = np.array(["@cmd", "-1+1", "+x"])[np.arange(200) % 3]
    ids = [f"=HYPERLINK({k})" for k in range(200)]
    write_csv(
        tmp_path / "t.csv",
        **dict(zip(names, x.T, strict=True)),
        **{"-kind": levels, "@who": ids},
        y=y,
    )
    code, out, _ = cli(
        "cv", "t.csv", "--target", "y", "--set", "features.keep=[no, 010]", "--out", "o"
    )
    assert code == 0
    assert all(f"\n{name} " in out for name in [*names[:-1], r"\x1b[2Jgone"])
    assert "\x1b" not in out
    assert load_config("o/cv/config.yaml").features.keep == ("no", "010")
    assert cli("report", "t.csv", "--target", "y", "--out", "o").code == 0
    assert cli("predict", "o/cv/model.json", "t.csv", "-o", "o/scored.csv").code == 0
    cells = {
        cell
        for path in Path("o").rglob("*.csv")
        for row in csv.reader(path.read_text().splitlines())
        for cell in row
    }
    assert {"'=SUM(A1)", "'-kind=@cmd", "'@who", "'=HYPERLINK(0)"} <= cells
    assert all(np.isfinite(float(cell)) for cell in cells if cell.startswith(("=", "+", "-", "@")))


def test_help_imports_no_numerics():
    program = (
        "import sys; from regx.cli import run; run(['cv', '--help']); print(sorted(sys.modules))"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "--strict-pipeline" in loaded
    assert not any(f"'{name}'" in loaded for name in ("numpy", "numba", "sklearn", "matplotlib"))


def test_a_resolved_config_reruns_after_its_project_is_moved(cli, tmp_path, monkeypatch):
    project = tmp_path / "project" / "data"
    project.mkdir(parents=True)
    shutil.copy(ROOT / "docs/sales.csv", project)
    monkeypatch.chdir(project.parent)
    before = cli("cv", "data/sales.csv", "--target", "orders", "--json")
    monkeypatch.chdir(tmp_path)
    project.parent.rename("moved")
    after = cli("cv", "moved/outputs/sales/cv/config.yaml", "--json")
    assert json.loads(after.out)["selected"] == json.loads(before.out)["selected"]


def test_init_names_a_table_on_another_drive_by_its_whole_path(cli, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr("os.path.relpath", across_drives)
    assert cli("init", ROOT / "docs/sales.csv", "--target", "orders").code == 0
    assert str(ROOT / "docs/sales.csv") in Path("sales.yaml").read_text()
