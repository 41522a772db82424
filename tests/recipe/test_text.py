"""Telling text from labels, splitting it, and what is kept of it."""

import json

import numpy as np
import pandas as pd
import pytest

import regx
from regx.errors import RegxError
from regx.recipe.text.documents import Documents
from regx.recipe.text.splitting import SPLITTING
from regx.table.table import Text

from support import kinds, run_on
from texts import FILLERS, rated


def documents(texts):
    cells = Text(np.arange(len(texts), dtype=np.int32), list(texts))
    return Documents.of("text", [(np.arange(len(texts)), cells)], SPLITTING)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don\u2019t BUY it, 2/5!", "don't buy it , 2 / 5 !"),
        ("Cafe\u0301 STRA\u00dfE", "caf\u00e9 strasse"),
        ("很好吃ok", "很 好 吃 ok"),
        ("बहुत अच्छा", "बहुत अच्छा"),
        ("red\x1b[0m\u202e", "red [ 0m"),
        ("call +1 (555) 010-4477 now", "call <number> now"),
        ("12_345_678 or 415\u2013555\u2013267", "<number> or <number>"),
        ("王伟@公司.cn, jo.me/cv or jo at mail dot com", "<link> , <link> or <link>"),
        ("PO Box 912 👎🏽", "<address> 👎"),
        ("tel 06 12 34 56 78", "tel <number>"),
        ("GB29 NWBK 6016 1331 9268 ref AB12345x", "<number> ref <number>"),
        ("j.müller+shop@mail.example.de or @jo", "<link> or <link>"),
        ("see https://example.org/a?b=1 and example.com/x", "see <link> and <link>"),
        ("at 221b Baker Street, NW1 6XE", "at <address> , <address>"),
        ("Hauptstraße 5 or 12 rue des Lilas", "<address> or <address>"),
    ],
)
def test_a_text_is_split_into_words_with_masks_for_what_could_identify_someone(text, words):
    assert SPLITTING.words_of(text) == ["<start>", *words.split(), "<end>"]


def test_a_value_is_one_plus_the_log_of_the_count_over_the_root_of_the_length():
    vocabulary = ["very", "very good", "good <end>", "good*", "bad", "<start> good"]
    corpus = documents(["very very good", "", "Goodness"]).corpus(vocabulary)
    expected = [
        np.array([1 + np.log(2), 1, 1, 1, 0, 0]) / 5**0.5,
        [0] * 6,
        [0, 0, 0, 3**-0.5, 0, 0],
    ]
    np.testing.assert_allclose(corpus.values.toarray(), expected)


def test_texts_are_nearly_equal_if_they_are_long_and_differ_in_a_word_or_in_case():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(FILLERS, 25)) for _ in range(50)]
    texts += [texts[0].upper() + "!", texts[1] + " really", "works fine", "works fine"]
    assert documents(texts).originals.tolist() == [*range(50), 0, 1, 52, 53]


def labels(rng, rows):
    def words(count):
        return [" ".join(rng.choice(FILLERS, count)) for _ in range(rows)]

    return {
        "name": [text.title() for text in words(4)],
        "plain_name": words(3),
        "code": [f"{rng.integers(1 << 60):x}-ab-cd" for _ in range(rows)],
        "email": [text.replace(" ", ".") + "@example.org" for text in words(3)],
        "address": [f"{k + 1} bat street, {text}" for k, text in enumerate(words(3))],
        "answer": rng.choice(["I do not agree at all", "I agree with all of this"], rows),
    }


def test_sentences_are_text_and_names_codes_addresses_and_stock_answers_are_not():
    table = rated(200).assign(**labels(np.random.default_rng(0), 200))
    table["shouted"] = table.review.str.upper()
    assert kinds(run_on("check", table))["text"]["columns"] == ["review", "shouted"]


def test_a_list_replaces_detection_and_straight_lines_leave_text_aside():
    table = rated(200).assign(**labels(np.random.default_rng(0), 200))

    def texts(**settings):
        columns = pd.DataFrame(run_on("check", table, **settings).tables["columns"])
        return columns.column[columns.role == "text"].tolist()

    assert texts(data__text="name") == ["name"]
    assert texts(data__text=[]) == texts(models="lasso") == []
    on_lines = run_on("cv", table, models="lasso")
    assert kinds(on_lines)["text_not_used"]["columns"] == ["review"]
    assert "review" not in on_lines.tables["predictions"]
    with pytest.raises(RegxError, match="only the additive model takes words"):
        texts(data__text="review", models="lasso")


def test_nothing_that_one_person_wrote_is_in_any_file_of_a_report(tmp_path):
    table = rated(300)
    table.loc[:1, "review"] += " zebedee"
    table.loc[2:9, "review"] = "my neighbour quentin keeps a great many bees in his shed"
    table.loc[10:40, "review"] += " ring 020 7946 0958, jo@example.org, 14 Acacia Avenue"
    settings = {"data.target": "y", "cv.folds": 2, "holdout.size": 0}
    regx.run("report", table, settings, out=tmp_path)
    files = [file for file in tmp_path.rglob("*") if file.suffix in (".json", ".html", ".md")]
    written = " ".join(file.read_text().lower() for file in [*files, tmp_path / "cv/words.csv"])
    secrets = ["zebe", "quentin", "quen*", "7946 ", '"7946', "example.org", "acacia"]
    assert [secret for secret in secrets if secret in written] == []
    known = json.loads((tmp_path / "cv/model.json").read_text())["columns"][-1]["rows"]
    assert known["<address>"] == known["ring <number>"] == 31
    assert min(known.values()) >= 3


def test_a_column_with_too_many_words_is_refused(monkeypatch):
    monkeypatch.setattr("regx.recipe.text.documents.MOST_WORDS", 1000)
    with pytest.raises(RegxError, match='"review" has over 1,000 words'):
        run_on("check", rated(200))
