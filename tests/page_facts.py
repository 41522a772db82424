"""What a page may state, worked out from the source table and from saved models alone."""

from collections import defaultdict
from functools import cache, cached_property

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.optimize import approx_fprime
from sklearn import metrics
from statsmodels.duration.hazard_regression import PHReg

import regx

from page_tables import target_roles
from plain_scorer import read_cell, term_value

POWERS = {"gaussian": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}
DISTRIBUTIONS = {
    0: sm.families.Gaussian(),
    1: sm.families.Poisson(),
    1.5: sm.families.Tweedie(var_power=1.5),
    2: sm.families.Gamma(),
}
# The points at which a number's effect is taken.
QUANTILES = np.linspace(0.01, 0.99, 25)


def predictions(model, rows):
    return pd.DataFrame(model.predict(rows).tables["predictions"]).set_index(rows.index)


def columns_of(term):
    """Return the columns of an additive model's saved term."""
    axes = term.get("axes", [term])
    names = [axis[key] for axis in axes for key in ("column", "over", "minus") if key in axis]
    return tuple(names or term["categories"])


def partial_deviance(rows, hazards):
    """Return Cox's deviance, summed over the rows, for times that are not tied."""
    at_risk = rows.y.to_numpy()[:, None] <= rows.y.to_numpy()
    return -2 * rows.ended @ np.log(hazards / (at_risk @ hazards))


def tenths(predicted, sizes):
    cuts = np.quantile(predicted, np.arange(1, 10) / 10, weights=sizes, method="inverted_cdf")
    return np.searchsorted(cuts, predicted)


class Facts:
    """A table, its saved model, and the sentences of its page, each with its heading."""

    def __init__(self, table, family, curved, model, sentences):
        self.sentences = sentences
        self.table = table
        self.family = family
        self.curved = curved
        self.model = model
        self.saved = model.to_dict()
        self.train = table[table.train]
        self.test = table[~table.train]
        self.scored = predictions(model, self.test)
        self.predicted = self.scored.prediction
        self.y = self.outcome(self.test)
        self.unpenalised = cache(self._unpenalised)

    def outcome(self, rows):
        if self.family == "cox":
            return rows.ended
        return 1.0 * (rows.y == "yes") if self.family == "binomial" else rows.y

    def exposure(self, rows):
        return rows.get("years", pd.Series(1.0, rows.index))

    @property
    def typical(self):
        y = self.outcome(self.table)
        if self.family in ("gaussian", "gamma"):
            return np.quantile(y, 0.5, method="inverted_cdf")
        return y.sum() / self.exposure(self.table).sum()

    @property
    def errors(self):
        return (self.y - self.predicted).abs()

    def guess(self, train, rows):
        """Return what a fit to `train` with no features predicts, in the columns of `predict`."""
        if self.family == "multinomial":
            shares = train.y.value_counts(normalize=True)
            columns = {f"probability={name}": share for name, share in shares.items()}
            return pd.DataFrame({"prediction": shares.idxmax(), **columns}, rows.index)
        rate = self.outcome(train).sum() / self.exposure(train).sum()
        return pd.DataFrame({"prediction": rate * self.exposure(rows)})

    def losses(self, rows, scored):
        """Return each row's loss, in the measure that the family states."""
        y = self.outcome(rows)
        if self.family == "multinomial":
            return -np.log([scored[f"probability={name}"][k] for k, name in y.items()])
        p = scored.prediction
        if self.family == "binomial":
            return -np.log(np.where(y == 1, p, 1 - p))
        power = POWERS[self.family]
        deviances = DISTRIBUTIONS[power].resid_dev(y.to_numpy(float), p.to_numpy()) ** 2
        return deviances * self.exposure(rows).to_numpy() ** (power - 1)

    def scores(self, scored):
        """Score predictions of the held-out rows. The keys are the labels on the page."""
        y = self.y
        p = scored.prediction
        guess = self.guess(self.train, self.test)
        if self.family == "cox":
            times = self.test.y.to_numpy()
            hazards = p.to_numpy()
            comparable = (times[:, None] < times) & (y.to_numpy()[:, None] == 1)
            ordered = (1 + np.sign(hazards[:, None] - hazards)) / 2
            ours, null = (partial_deviance(self.test, h) for h in (hazards, np.ones(len(y))))
            return {
                "concordance": ordered[comparable].mean(),
                "deviance": ours / len(y),
                "deviance explained": 1 - ours / null,
            }
        loss = self.losses(self.test, scored).mean()
        if self.family == "multinomial":
            return {"log loss": loss, "accuracy": np.mean(p == y)}
        if self.family == "binomial":
            auc = metrics.roc_auc_score(y, p)
            return {"log loss": loss, "AUC": auc, "Brier score": np.mean((y - p) ** 2)}
        return {
            "RMSE": np.sqrt(np.mean((y - p) ** 2)),
            "MAE": np.abs(y - p).mean(),
            "R2": metrics.r2_score(y, p),
            "deviance": loss,
            "deviance explained": 1 - loss / self.losses(self.test, guess).mean(),
            "predicted over actual total": p.sum() / y.sum(),
        }

    def in_folds(self, name, alpha):
        """Return the mean over the folds of a model's error, and of that of guessing."""
        errors = []
        for _, held in self.train.groupby("fold"):
            rest = self.train.drop(held.index)
            model = self.fitted(rest, name, alpha)
            if self.family == "cox":
                hazards = predictions(model, self.train).prediction
                added = [
                    partial_deviance(self.train, h.to_numpy())
                    - partial_deviance(rest, h[rest.index].to_numpy())
                    for h in (hazards, 0 * hazards + 1)
                ]
                errors.append(np.array(added) / len(held))
            else:
                both = predictions(model, held), self.guess(rest, held)
                errors.append([self.losses(held, scored).mean() for scored in both])
        return np.mean(errors, axis=0) ** (0.5 if self.family == "gaussian" else 1)

    def fitted(self, rows, name, alpha):
        """Return the model that regx fits to these rows at one alpha."""
        settings = {"data.target": "y", "data.family": self.family, "holdout.size": 0}
        settings |= {
            "data.drop": ["train", "fold"],
            "models": {name: {"alphas": alpha}},
            "cv.folds": 2,
        }
        return regx.run("cv", rows, settings | target_roles(rows)).model

    @cached_property
    def by_tenth(self):
        """The held-out rows' averages for each unit of exposure, from the lowest predictions up."""
        sizes = self.exposure(self.test)
        rows = pd.DataFrame({"actual": self.y, "predicted": self.predicted, "size": sizes})
        groups = rows.assign(error=self.errors).groupby(tenths(self.predicted / sizes, sizes))
        return groups.sum().div(groups["size"].sum(), axis=0).assign(error=groups.error.mean())

    def chances(self, rows, outcome):
        return predictions(self.model, rows)[f"probability={outcome}" if outcome else "prediction"]

    @cached_property
    def logit_model(self):
        """statsmodels' fit of every class, in the form that the table was made with."""
        codes, classes = pd.factorize(self.table.y)
        x = sm.add_constant(self.features(self.table))
        return sm.MNLogit(codes, x).fit(disp=False, maxiter=100), list(classes)

    def change_in_chance(self, outcome, before, after):
        """Return that fit's change in a class's mean chance, and its 95% margin, in points."""
        fit, classes = self.logit_model
        both = [
            sm.add_constant(self.features(rows), has_constant="add") for rows in (before, after)
        ]

        def change(slopes):
            slopes = slopes.reshape(fit.params.shape, order="F")
            first, second = (fit.model.predict(slopes, x).mean(axis=0) for x in both)
            return 100 * (second - first)[classes.index(outcome)]

        slopes = fit.params.ravel(order="F")
        gradient = approx_fprime(slopes, change, 1e-6)
        return change(slopes), 1.96 * np.sqrt(gradient @ fit.cov_params() @ gradient)

    def features(self, rows):
        """Return the rows' features, in the form that the table was made with."""
        size = rows["size"].fillna(self.table["size"].mean())
        south = 1.0 * (rows.town == "south")
        columns = [rows.age, size, rows["size"].isna(), rows.noise, south, rows.town == "east"]
        if self.curved:
            columns += [np.cos((rows.age - 40) / 5), np.tanh(2 * (size - 3)) * south]
            # A learned curve also follows the bumps that chance has left in the table.
            bends = self.table.age.quantile(np.arange(1, 8) / 8)
            columns += [np.maximum(rows.age - bend, 0) for bend in bends]
            if any(s.startswith("noise at") and "average row" in s for _, s in self.sentences):
                columns += [rows.noise**2, rows.noise**3]
        return np.column_stack(columns).astype(float)

    def _unpenalised(self, outcome):
        """Return statsmodels' slopes with no penalty, and their sandwich covariance."""
        rows = self.table
        if outcome:
            rows = rows[rows.y.isin([outcome, rows.y.mode()[0]])]
        x = self.features(rows)
        if self.family == "cox":
            model = PHReg(rows.y, x, rows.ended, ties="efron")
            fit = model.fit()
            bread = fit.cov_params()
            scores = self._cox_scores(rows, x, fit.params)
            return fit.params, bread @ scores.T @ scores @ bread
        y = rows.y == outcome if outcome else self.outcome(rows)
        years = self.exposure(rows)
        family = sm.families.Gaussian()
        weights = np.ones(len(rows))
        if self.family in ("binomial", "multinomial"):
            family = sm.families.Binomial()
        elif self.family != "gaussian":
            family = sm.families.Tweedie(var_power=POWERS[self.family])
            family = sm.families.Poisson() if self.family == "poisson" else family
            weights = years ** (POWERS[self.family] - 1)
        model = sm.GLM(1.0 * y, sm.add_constant(x), family, np.log(years), var_weights=weights)
        point = model.fit().params
        scores = model.score_obs(point, scale=1)
        bread = np.linalg.inv(model.hessian(point, scale=1))
        curvatures = model.hessian_factor(point, scale=1)
        leverages = -curvatures * np.einsum("ij,jk,ik->i", model.exog, bread, model.exog)
        scores /= 1 - leverages[:, None]
        return np.asarray(point)[1:], (bread @ scores.T @ scores @ bread)[1:, 1:]

    @staticmethod
    def _cox_scores(rows, x, slopes):
        """Return each row's score residual."""
        times = rows.y.to_numpy()
        ended = rows.ended.to_numpy()
        risks = np.exp(x @ slopes)
        shares = (times[:, None] <= times) * risks
        shares /= shares.sum(axis=1, keepdims=True)
        means = shares @ x
        expected = ended[:, None] * shares
        return ended[:, None] * (x - means) - (
            expected.sum(axis=0)[:, None] * x - expected.T @ means
        )

    def at(self, column, value):
        """Return the rows' mean features, if all had this value."""
        return self.features(self.table.assign(**{column: value})).mean(axis=0)

    def typical_values(self, column):
        values = np.sort(self.table[column].dropna())
        return values[(QUANTILES * len(values)).astype(int)]

    def movement(self, column, outcome):
        """Return how far a column moves a typical row, in the unit that the page gives."""
        if self.family in ("binomial", "multinomial"):
            return 100 * self._movement_of_a_chance(column, outcome)
        if self.curved and any(column in names and len(names) > 1 for names in self.term_values):
            link = np.asarray if self.family == "gaussian" else np.log
            as_it_is, otherwise = (
                link(predictions(self.model, rows).prediction.to_numpy())
                for rows in (self.table, self._at_middle(column))
            )
            effects = as_it_is - otherwise
            shares = pd.Series(1 / len(effects), self.table.index)
        else:
            shares = self.table[column].value_counts(normalize=True)
            if column != "town":
                shares = pd.Series(1 / len(QUANTILES), self.typical_values(column))
            slopes, _ = self.unpenalised("")
            effects = np.array([self.at(column, value) @ slopes for value in shares.index])
        middle = np.quantile(effects, 0.5, weights=shares.to_numpy(), method="inverted_cdf")
        size = shares @ np.abs(effects - middle)
        return {"gaussian": size, "cox": np.exp(size)}.get(self.family, 100 * np.expm1(size))

    def _at_middle(self, column):
        values = self.table[column].dropna().sort_values()
        middle = values.mode()[0] if column == "town" else values.iloc[len(values) // 2]
        return self.table.assign(**{column: middle})

    def _movement_of_a_chance(self, column, outcome):
        otherwise = self.chances(self._at_middle(column), outcome)
        return (self.chances(self.table, outcome) - otherwise).abs().mean()

    def survival(self, time):
        """Yield Kaplan and Meier's share, and the rows, for each third of the test by risk."""
        cuts = np.quantile(self.predicted, [1 / 3, 2 / 3], method="inverted_cdf")
        for _, rows in self.test.groupby(np.searchsorted(cuts, self.predicted)):
            ends = rows.y[(rows.ended == 1) & (rows.y <= time)]
            yield np.prod([1 - 1 / (rows.y >= end).sum() for end in ends]), rows

    @cached_property
    def term_values(self):
        """For each term's columns, its value on the training rows in each linear predictor."""
        cells = self.train.astype(str).where(self.train.notna(), "").to_dict("records")
        columns = self.saved["columns"]
        rows = [{c["name"]: read_cell(self.saved, c, row) for c in columns} for row in cells]
        outputs = self.saved.get("by_class", [self.saved])
        values = defaultdict(lambda: np.zeros((len(outputs), len(rows))))
        for k, output in enumerate(outputs):
            for term in output["terms"]:
                values[columns_of(term)][k] += [term_value(self.saved, term, row) for row in rows]
        return values

    def variance_from(self, order):
        """Return the variance of the sum of the terms that have at least so many columns."""
        parts = [part for names, part in self.term_values.items() if len(names) >= order]
        if not parts:
            return 0.0
        total = sum(parts)
        return (total - total.mean(axis=0) if len(total) > 1 else total).var(axis=1).sum()
