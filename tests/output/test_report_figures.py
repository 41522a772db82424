"""The numbers on the page agree with each other, with the CSV files and with the other outputs."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regx.experiments.report.outcome import ALL_CLEAR

from support import family_columns, mixed_columns, write_csv

NUMBER = r"-?\d[\d,]*(?:\.\d+)?"
CASES = {
    "number": (mixed_columns(600), []),
    "log": (mixed_columns(600), ["--set", "data.transform=log"]),
    "class": (family_columns("binomial", 1500), ["--drop", "years"]),
    "count": (family_columns("poisson", 1500), ["--exposure", "years"]),
}


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def assert_rounds_to(shown, value):
    """To the last digit that is shown, of at least two."""
    digits = shown.replace(",", "").lstrip("+-")
    significant = max(len(digits.replace(".", "").strip("0")), 2)
    assert float(shown.replace(",", "")) == float(f"{value:.{significant}g}")


def table_under(page, title):
    body = re.search(f"<summary>{re.escape(title)}</summary>.*?<tbody>(.*?)</tbody>", page, re.S)[1]
    return [list(map(text_of, re.findall("<td.*?</td>", row))) for row in body.split("</tr>")[:-1]]


@pytest.mark.parametrize("case", CASES)
def test_every_quoted_figure_is_in_the_files(cli, case):
    columns, flags = CASES[case]
    write_csv("t.csv", **columns)
    quick = ["--model", "lasso", "--set", "stability.pairs=5", "--out", "o"]
    printed = cli("report", "t.csv", "--target", "y", *flags, *quick).out
    page = html.unescape(Path("o/report.html").read_text())
    opening = text_of(re.search('<header.*<section id="what-if"', page, re.S)[0])
    effects = pd.read_csv("o/effects/effects.csv", keep_default_na=False).set_index("feature")
    rows = pd.read_csv("o/cv/predictions.csv")

    # The page, the terminal and report.md say the same.
    markdown = Path("o/report.md").read_text().replace("\\", "")
    paragraphs = re.findall(r"^\*\*(.*?):\*\* (.*)", markdown, re.M)
    assert len(paragraphs) == 6
    for heading, paragraph in paragraphs:
        assert paragraph in text_of(page) or paragraph == ALL_CLEAR
        assert f"{heading}: {paragraph}" in " ".join(printed.split())

    # Each effect is that of effects.csv, in the table and in every sentence about it.
    shown = {"number": lambda v: v, "class": np.exp}.get(case, lambda v: 100 * np.expm1(v))
    listed = table_under(page, "Every column's effect")
    assert len(listed) == 4
    for name, change, evidence, effect, interval, *_ in listed:
        step, _, reference = change.removesuffix(" more").partition(" against ")
        row = effects.loc[f"{name}={step}" if reference else name]
        factor = 1 if reference else float(step)
        assert row.reference == reference
        quoted = re.findall(NUMBER, f"{effect} {interval}")
        subject = f"{name} = {step}, against {reference}," if reference else f" {step} in {name}"
        pattern = f"{re.escape(subject)} goes with (.*?\\))"
        sentences = re.findall(pattern, page)
        assert sentences or evidence == "unclear"
        for sentence in sentences:
            sizes = re.findall(NUMBER, sentence.replace("95% interval", "").replace("y = 1", ""))
            assert sorted(sizes) == sorted(text.lstrip("-") for text in quoted)
        if case == "class":
            # Those are in points, and the file has the ratio that follows them.
            ratio = re.search(rf"{re.escape(subject)}[^<]* As a ratio, it is (.*?\))", page)
            if evidence == "unclear":
                continue
            quoted = re.findall(NUMBER, ratio[1].replace("95% interval", "").replace("y = 1", ""))
        for text, value in zip(quoted, row[["estimate", "low", "high"]], strict=True):
            assert_rounds_to(text, shown(factor * float(value)))

    # The errors are those of the held-out rows.
    groups = pd.read_csv("o/report/errors_by_size.csv")
    assert groups.rows.sum() == len(rows)
    scale = 100 if case == "class" else 1
    for cells, group in zip(
        table_under(page, "Errors by size of prediction"), groups.itertuples(), strict=True
    ):
        assert_rounds_to(cells[2].rstrip("%"), scale * group.predicted)
        assert_rounds_to(cells[3].rstrip("%"), scale * group.actual)
    if case in ("number", "log"):
        error = rows.residual.abs().mean()
        assert np.average(groups.mean_absolute_error, weights=groups.rows) == pytest.approx(error)
        for pattern in ("typically off by (N)", "(N) typical error", "an error of about (N)"):
            assert_rounds_to(re.search(pattern.replace("N", NUMBER), opening)[1], error)
        assert_rounds_to(re.search(f"({NUMBER}) typical y", opening)[1], np.median(columns["y"]))
    elif case == "class":
        top = rows.nlargest(len(rows) // 10, "predicted").actual.mean()
        quoted = re.findall(
            f"({NUMBER})% in the tenth (?:ranked|that the model ranks) highest", opening
        )
        assert len(quoted) == 2
        for text in quoted:
            assert_rounds_to(text, 100 * top)
    else:
        rate = columns["y"].sum() / columns["years"].sum()
        assert_rounds_to(re.search(f"per unit of years is ({NUMBER})", opening)[1], rate)

    # The line that the stable columns must reach is the one that decided.
    stability = pd.read_csv("o/stability/groups.csv")
    line = int(re.search(r"must reach the line, at (\d+)%", page)[1]) / 100
    assert stability.frequency[stability.selected].min() >= line
