"""Models of free text: what they find, and that they read no row which they should not."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx
from regx import PenalizedClassifierCV, PenalizedRegressorCV

from page_tables import sentences_of
from plain_scorer import score
from support import CLASSES, kinds, real_table, run_on
from texts import BAD, FILLERS, GOOD, rated, reviews

QUICK = {"cv__folds": 2}


def scored(model, rows, **options):
    return pd.DataFrame(model.predict(rows, **options).tables["predictions"])


def error_on_new_rows(table, **settings):
    new = rated(1000, seed=1).assign(noise=reviews(1000, seed=5)[0].review)
    model = run_on("cv", table, **QUICK, **settings).model
    return np.sqrt(np.mean((scored(model, new).prediction - new.y) ** 2))


def test_text_and_numbers_together_beat_each_alone_and_random_words_cost_nothing():
    table = rated()
    both = error_on_new_rows(table)
    assert both < 0.65
    assert min(error_on_new_rows(table, data__drop=name) for name in ("review", "price")) > 1
    assert error_on_new_rows(table.assign(noise=reviews(seed=4)[0].review)) < 1.01 * both


TARGETS = {
    "binomial": lambda eta, rng: rng.logistic(size=len(eta)) < 2 * eta,
    "poisson": lambda eta, rng: rng.poisson(np.exp(eta / 2)),
    "gamma": lambda eta, rng: rng.gamma(5, np.exp(eta / 2)),
    "tweedie": lambda eta, rng: rng.gamma(3 * rng.poisson(np.exp(eta / 2))),
    "multinomial": lambda eta, rng: CLASSES[np.argmax(rng.gumbel([eta, 0 * eta, -eta]), axis=0)],
    "cox": lambda eta, rng: rng.exponential(np.exp(-eta / 2)),
}


@pytest.mark.parametrize("family", TARGETS)
def test_every_family_finds_the_words_and_scores_as_the_docs_say(family):
    table, mood = reviews()
    rng = np.random.default_rng(0)
    table["y"] = TARGETS[family](mood + table.price.to_numpy(), rng)
    settings = {"data__family": family}
    if family == "binomial":
        settings["data__positive"] = "true"
    if family == "cox":
        table["ended"] = rng.random(len(table)) < 0.8
        settings["data__event"] = "ended"
    result = run_on("cv", table, **QUICK, **settings)
    words = pd.DataFrame(result.tables["words"]).query("rows > 20")
    if family == "multinomial":
        words = words[words["class"] == "gold"]
    assert (set(words.word[:3]), set(words.word[-3:])) == (set(GOOD), set(BAD))
    assert result.summary["max_kkt"] <= 1e-6

    new = pd.DataFrame({"review": ["Great, GREAT greatness: 12345", "", "?"], "price": "0.5"})
    by_regx = scored(result.model, new)
    by_docs = pd.DataFrame(score(result.model.to_dict(), row) for row in new.to_dict("records"))
    numbers = by_docs.select_dtypes("number").columns
    assert_allclose(by_regx[numbers], by_docs[numbers], rtol=1e-9)


def test_a_script_without_spaces_is_read_by_runs_of_characters():
    rng = np.random.default_rng(0)
    characters = list("的一是在有人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动")
    y = rng.random(400) < 0.5
    texts = ["".join([*rng.choice(characters, 9), "很好不差" if k else "不好很差"]) for k in y]
    result = run_on("cv", pd.DataFrame({"text": texts, "y": y}), data__positive="true", **QUICK)
    words = result.tables["words"]["word"]
    assert "很好" in words[:4]
    assert "不好" in words[-4:]


def test_a_fit_learns_nothing_from_the_texts_of_held_out_rows():
    table = rated(400).assign(trains=np.arange(400) < 300)
    changed = table.copy()
    changed.loc[300:, "review"] += " great great novelty"
    before, after = (
        run_on("cv", rows, holdout__size=None, holdout__train_column="trains", **QUICK).model
        for rows in (table, changed)
    )
    assert after.to_dict()["terms"] == before.to_dict()["terms"]


def test_near_equal_texts_stay_together_so_that_recalling_one_earns_nothing():
    rng = np.random.default_rng(0)
    vocabulary = [a + b for a in FILLERS for b in FILLERS[:8]]
    texts = [" ".join(rng.choice(vocabulary, 20)) for _ in range(80)]
    review = [f"{text} {ending}" for text in texts for ending in FILLERS[:6]]
    table = pd.DataFrame({"review": review, "y": rng.normal(size=80).repeat(6)})
    table["y"] += rng.normal(0, 0.1, len(table))
    kept, parted = (run_on("cv", table, cv__group_texts=on, **QUICK) for on in (None, False))
    assert kinds(kept)["near_equal_texts"]["message"].startswith("480 rows")
    assert kept.summary["selected"]["cv_rmse"] > 0.9 * table.y.std()
    assert parted.summary["selected"]["cv_rmse"] < 0.6 * table.y.std()


def test_a_word_that_gives_the_target_away_is_a_finding_and_a_merely_strong_one_is_not():
    table, mood = reviews(300)
    table["y"] = np.where(mood > 0, "left", "stayed")
    assert "telling_word" not in kinds(run_on("check", table))
    table.loc[(table.y == "left") & (table.index % 5 > 0), "review"] += " refunded"
    finding = kinds(run_on("check", table))["telling_word"]
    assert '"refunded" gives away y' in finding["message"]
    assert (finding["severity"], finding["fix"]) == ("serious", "--drop review")


def test_a_text_that_only_one_class_has_stops_the_run():
    table, mood = reviews(300)
    table = table.assign(y=mood > 0, review=table.review.where(mood > 0))
    with pytest.raises(regx.RegxError, match=r"review \(by being missing\) gives away"):
        run_on("check", table)


def test_two_strong_words_in_mostly_blank_notes_get_their_whole_effects():
    rng = np.random.default_rng(0)
    word = rng.choice(["superb", "broken", "", "blank"], 1200, p=[0.02, 0.02, 0.04, 0.92])
    notes = [" ".join([*rng.choice(FILLERS, 8), k]) if k != "blank" else "" for k in word]
    y = 4 * (word == "superb") - 6 * (word == "broken") + rng.normal(size=1200)
    result = run_on("cv", pd.DataFrame({"note": notes, "y": y}), **QUICK)
    assert result.summary["selected"]["cv_rmse"] < 1.05
    assert_allclose(result.tables["words"]["effect"][[0, -1]], [4, -6], atol=0.7)


def test_a_report_takes_text_beside_a_date_a_category_and_gaps():
    table = rated(300).assign(date=pd.date_range("2024-01-01", periods=300), shop=["a", "b"] * 150)
    table.loc[::9, "price"] = np.nan
    result = run_on("report", table, cv__time="date", duplicates__inject="price", **QUICK)
    assert result.summary["texts"]["review"]["cv_error_without"] > 1
    assert "price" in result.tables["drivers"]["name"]


@pytest.fixture(scope="module")
def report():
    table = rated().assign(noise=reviews(seed=4)[0].review)
    return table, run_on("report", table, **QUICK)


def test_the_page_says_what_a_text_adds_and_how_many_rows_have_each_word(report):
    table, result = report
    page = result._repr_html_()
    text = " ".join(sentence for _, sentence in sentences_of(page))
    gain, error, without = re.search(r"RMSE by (\d+)%: to (\S+), against (\S+) with", text).groups()
    only_lengths = table.assign(review=table.review.str.len(), noise=table.noise.str.len())
    no_words = run_on("cv", only_lengths, **QUICK).summary["selected"]["cv_rmse"]
    assert float(without) == pytest.approx(no_words, rel=0.01)
    assert float(error) == pytest.approx(result.summary["cv"]["selected"]["cv_rmse"], abs=0.001)
    assert int(gain) == pytest.approx(100 * (1 - float(error) / float(without)), abs=1)
    assert "The words of noise do not clearly help" in text
    plain = re.sub(r"<[^>]*>|\s", "", page)
    for word in GOOD + BAD:
        assert f"{word}({table.review.str.contains(word).sum()}rows)" in plain


def test_explain_names_a_rows_words(report):
    new = pd.DataFrame({"review": ["late bat, broken", "très mauvais", ""], "price": 0.0})
    rows = scored(report[1].model, new.assign(noise="bat"), explain=True)
    assert set(re.findall(r'"(.*?)"', rows.reason_1[0])[:2]) == {"late", "broken"}
    parts = rows.filter(regex="baseline|contribution|rest").sum(axis=1)
    assert_allclose(parts, rows.prediction)


def test_a_streamed_file_with_a_huge_cell_gives_the_fit_of_a_held_one(tmp_path, monkeypatch):
    table = rated(400)
    table.loc[7, "review"] = "a great day " * 90_000
    table.to_parquet(tmp_path / "t.parquet", row_group_size=100)
    held = run_on("cv", tmp_path / "t.parquet", **QUICK)
    monkeypatch.setattr("regx.engine.plan.STREAM_CELLS", 0)
    monkeypatch.setattr("regx.table.formats.parquet.PART_CELLS", 300)
    streamed = run_on("cv", tmp_path / "t.parquet", **QUICK)
    assert_allclose(*(scored(run.model, table).prediction for run in (held, streamed)), atol=1e-5)


def test_words_that_are_chosen_on_a_sample_are_fitted_to_all_the_rows(monkeypatch):
    monkeypatch.setattr("regx.data.survey.SAMPLE_ROWS", 500)
    assert error_on_new_rows(rated(3000)) < 0.58


@pytest.mark.parametrize("model", ["lasso", "ridge", "additive"])
def test_the_estimators_take_text_and_keep_no_rows(model):
    table, new = rated(), rated(seed=1)
    columns = ["review", "price"]
    regressor = PenalizedRegressorCV(model, cv=2).fit(table[columns], table.y)
    stored = pickle.dumps(regressor)
    assert len(stored) < 200_000
    assert pickle.loads(stored).score(new[columns], new.y) > 0.8
    classifier = PenalizedClassifierCV(model, cv=2, text="review").fit(table[columns], table.y > 0)
    assert classifier.score(new[columns], new.y > 0) > 0.83


def test_spam_is_told_from_its_words_alone_and_another_language_is_flagged():
    result = regx.run("cv", real_table("text/sms.csv"), {"data.target": "kind", "cv.folds": 2})
    assert result.summary["selected"]["test_log_loss"] < 0.05
    texts = ["Sorry, I will call you later", "Je suis en retard, je te rappelle ce soir", ""]
    flags = scored(result.model, pd.DataFrame({"text": texts}))["flags"]
    assert ["unknown words: text" in of_row for of_row in flags] == [False, True, False]
