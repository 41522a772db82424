"""The engine as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from regx.engine.arrays import Index, Mask, Vector
from regx.engine.fitter import Design, Fitter
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.lasso import Lasso
from regx.engine.pool import Pool, single_threaded_blas, usable_cores
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Fold, Labels
from regx.engine.selection.folds import Folds
from regx.engine.selection.model_spec import MAX_CANDIDATES, ModelSpec
from regx.engine.selection.search import search
from regx.engine.terms.basis import Basis
from regx.engine.terms.term import Variable
from regx.errors import RegxError

LowHigh = tuple[float | None, float | None]


class PenalizedRegressorCV(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A penalised linear model tuned by cross-validation, with scaling learned inside each fold.

    Parameters
    ----------
    model : a model's name, as in a config; the lasso by default.
    alphas : the alphas to try, in scikit-learn's meaning, on standardised columns. An integer is a
        count of them from alpha_max down to a thousandth of it; None is an automatic grid.
    l1_ratio : the elastic net's mix, or mixes to try; None is five that suit the target's units.
    cv : a number of unshuffled folds, a splitter, or an iterable of (train, test) rows.
    rule : "min" for the best alpha, or "1se" for the largest within one standard error of it.
    n_jobs : threads; None is one and -1 is all. Results do not depend on it.
    scale : whether the penalty sees standardised columns.
    penalty_factors : one for each column, or a mapping or Series by label; 0 is no penalty.
    bounds : (low, high) in the columns' own units, likewise or one for all; None is open.

    Attributes
    ----------
    alpha_, l1_ratio_, gamma_ : the chosen penalty; `gamma_` is the relaxed lasso's blend.
    coef_, intercept_ : the fit on all rows, in the columns' own units.
    alphas_, mse_path_ : the chosen path's falling alphas, and its errors as alphas by folds.
    max_kkt_ : the largest optimality violation of any fit, relative to its penalty.
    """

    # Under metadata routing, it is the splitter that asks for `groups`.
    __metadata_request__fit: ClassVar = {"groups": UNUSED}

    def __init__(
        self,
        model: str = Lasso.name,
        alphas: ArrayLike | None = None,
        l1_ratio: ArrayLike | None = None,
        cv: Any = 5,
        rule: Literal["min", "1se"] = "min",
        n_jobs: int | None = None,
        *,
        scale: bool = True,
        penalty_factors: Mapping[str | int, float] | ArrayLike | None = None,
        bounds: Mapping[str | int, LowHigh] | Sequence[LowHigh] | LowHigh | None = None,
    ) -> None:
        self.model = model
        self.alphas = alphas
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.rule = rule
        self.n_jobs = n_jobs
        self.scale = scale
        self.penalty_factors = penalty_factors
        self.bounds = bounds

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Weights count as repeated rows, in scaling and scoring too. `groups` go to `cv`."""
        spec = self._spec()
        # One sum finds a NaN or an infinity, and the moments take that sum anyway.
        x, target = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_all_finite=False
        )
        block = Block(x, np.asarray(target, dtype=np.float64), _weights(sample_weight, len(x)))
        design, jobs = self._design(X), self.n_jobs or 1
        pool = Pool(jobs if jobs > 0 else max(usable_cores() + 1 + jobs, 1))
        splits = check_cv(self.cv).split(x, target, groups)
        with single_threaded_blas():
            whole, folds = _fold(block, list(splits), design.basis, pool)
            if not np.all(np.isfinite(whole.moments().offset)):
                check_array(x, input_name="X", estimator=self)
            found = search(Folds(Fitter(design, whole), folds, pool), [spec])
        curve = found.best(self.model)
        fit = curve.fit(self.rule)
        self.alpha_ = float(fit.alphas[0])
        self.l1_ratio_ = fit.penalty.l1_share
        self.gamma_ = getattr(fit.penalty, "gamma", 1.0)
        self.coef_, self.intercept_ = fit.coefficients[0], float(fit.intercepts[0])
        self.alphas_, self.mse_path_ = curve.path.alphas, curve.scores.deviance
        self.max_kkt_ = found.max_kkt
        return self

    def predict(self, X: ArrayLike) -> Vector:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        return np.asarray(x @ self.coef_ + self.intercept_)

    @property
    def penalty(self) -> str:
        """The penalty's scikit-learn name. On "l1", `SelectFromModel` keeps every non-zero."""
        penalty = PENALTIES.get(self.model, Lasso)
        if penalty is ElasticNet and getattr(self, "l1_ratio_", None) != 1:
            return "elasticnet"
        return "l1" if penalty.selects else "l2" if penalty.has_alpha else "none"

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask for whatever the splitter asks for, as `LassoCV` does."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if hasattr(self.cv, "split"):
            to_split = MethodMapping().add(caller="fit", callee="split")
            router.add(splitter=self.cv, method_mapping=to_split)
        return router

    def _spec(self) -> ModelSpec:
        if not isinstance(self.model, str) or self.model not in PENALTIES:
            raise RegxError(f"model must be one of {tuple(PENALTIES)}, not {self.model!r}.")
        if self.rule not in ("min", "1se"):
            raise RegxError(f'rule must be "min" or "1se", not {self.rule!r}.')
        spec = ModelSpec(PENALTIES[self.model], self._alphas())
        if self.l1_ratio is not None:
            if "l1_ratio" not in spec.all_options:
                raise RegxError(
                    f"{self.model} takes no l1_ratio.", f'use model="{ElasticNet.name}".'
                )
            spec = replace(spec, options={"l1_ratio": _numbers("l1_ratio", self.l1_ratio, 1.0)})
        if spec.candidate_count > MAX_CANDIDATES:
            raise RegxError(
                f"the grid has {spec.candidate_count:,} candidates, and the limit is "
                f"{MAX_CANDIDATES:,}.",
                "use fewer alphas or mixes; their numbers multiply.",
            )
        return spec

    def _alphas(self) -> list[float] | RelativeGrid | None:
        if not isinstance(self.alphas, Integral):
            return _numbers("alphas", self.alphas)
        if int(self.alphas) < 2:
            raise RegxError("a count of alphas must be at least 2.", "give one alpha in a list.")
        return RelativeGrid(int(self.alphas))

    def _design(self, X: ArrayLike) -> Design:
        numbered = [f"x{j}" for j in range(self.n_features_in_)]
        labels = list(getattr(X, "columns", numbered))
        design = Design.of(Basis([Variable(str(name)) for name in labels]), self.scale)
        constraints = design.constraints
        for j, factor in _by_position(self.penalty_factors, labels, "penalty_factors").items():
            constraints.factor[[j]] = _numbers("a penalty factor", factor)
        bounds: Any = self.bounds
        if isinstance(bounds, tuple | list) and all(np.ndim(end) == 0 for end in bounds):
            bounds = [bounds] * len(labels)
        for j, pair in _by_position(bounds, labels, "bounds").items():
            constraints.low[j], constraints.high[j] = _bounds(labels[j], pair)
        return design


def _by_position(given: Any, labels: list[Any], name: str) -> dict[int, Any]:
    """Each column's entry, from a list in the columns' order or from a mapping or a Series.

    A whole number as a key is a position, unless the columns are labelled by numbers themselves.
    """
    if given is None:
        return {}
    if not hasattr(given, "items"):
        if np.ndim(np.asarray(given, dtype=object)) == 0 or len(given) != len(labels):
            raise RegxError(f"{name} must be a mapping, or have an entry for each column.")
        return dict(enumerate(given))
    positions = {label: j for j, label in enumerate(labels)}
    if not any(isinstance(label, Integral) for label in labels):
        positions |= {j: j for j in range(len(labels))}
    entries = {}
    for key, entry in given.items():
        if key not in positions:
            raise RegxError(f"{name}: X has no column {key!r}.")
        if positions[key] in entries:
            raise RegxError(f"{name} has two entries for column {key!r}.")
        entries[positions[key]] = entry
    return entries


def _bounds(label: Any, pair: Any) -> tuple[float, float]:
    if np.shape(pair) != (2,):
        raise RegxError(f"the bounds of {label!r} must be (low, high), not {pair!r}.")
    low, high = pair
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    if not (low <= high and low < np.inf and high > -np.inf):
        raise RegxError(f"the bounds of {label!r} admit no value: [{low}, {high}].")
    return low, high


def _numbers(name: str, given: ArrayLike | None, highest: float = np.inf) -> list[float] | None:
    if given is None:
        return None
    values = np.asarray(given, dtype=np.float64).ravel()
    if not len(values) or not np.all(np.isfinite(values) & (values >= 0) & (values <= highest)):
        span = "from 0 to 1" if highest == 1 else "finite and not negative"
        raise RegxError(f"{name} must be {span}, not {given!r}.")
    return list(values.tolist())


def _weights(given: ArrayLike | None, rows: int) -> Vector | None:
    if given is None:
        return None
    weights = np.asarray(given, dtype=np.float64)
    if weights.shape not in ((), (rows,)):
        raise RegxError(f"sample_weight has shape {weights.shape}, and X has {rows} rows.")
    weights = np.broadcast_to(weights, rows)
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise RegxError(
            f"sample_weight is {weights[bad[0]]} in row {bad[0]}; it must be 0 or more."
        )
    if not weights.any():
        raise RegxError("every sample weight is zero.")
    return weights


def _fold(
    block: Block, splits: Sequence[tuple[Index, Index]], basis: Basis, pool: Pool
) -> tuple[Sample, list[Fold]]:
    """All the rows, and the folds. Folds that share the rows out between them take one pass."""
    count = len(block.y)
    counted: Mask = np.ones(count, dtype=bool) if block.weights is None else block.weights > 0
    labels, partition = np.full(count, -1, dtype=np.min_scalar_type(-len(splits) - 1)), True
    for k, (train, test) in enumerate(splits):
        inside = np.zeros(count, dtype=bool)
        inside[test] = True
        partition &= bool(np.all(labels[test] < 0) and counted[test].any())
        labels[test], inside[train] = k, True
        partition &= len(train) + len(test) == count and bool(inside.all())
    if partition and len(splits) > 1 and labels.min() >= 0:
        labels[~counted] = -1
        gathered = Partition.gather(Rows.of(block, pool), basis, labels)
        return gathered.sample(), Labels(labels, len(splits)).folds(gathered)

    def sample(rows: Index) -> Sample:
        return Sample.of(Rows.of(block.take(rows[counted[rows]]), pool), basis)

    numbers = np.arange(count)
    usable = [(numbers[a], numbers[b]) for a, b in splits if counted[a].any() and counted[b].any()]
    if not usable:
        raise RegxError("cv gives no split with weighted rows on both sides.")
    return sample(numbers), [Fold(sample(train), sample(test)) for train, test in usable]
