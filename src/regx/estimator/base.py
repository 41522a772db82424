"""What the estimators share: their parameters, and the search."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from regx.engine.arrays import Index, Mask, Matrix
from regx.engine.fitter import Design, Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.lasso import Lasso
from regx.engine.pool import Pool, single_threaded_blas, usable_cores
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.compressed import compressed
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Fold, Labels
from regx.engine.selection.folds import Folds
from regx.engine.selection.model_spec import MAX_CANDIDATES, ModelSpec
from regx.engine.selection.search import search
from regx.engine.terms.basis import Basis
from regx.engine.terms.preparation import Preparation
from regx.engine.terms.term import Variable
from regx.errors import RegxError
from regx.estimator.arguments import LowHigh, by_position, checked_bounds, checked_numbers
from regx.estimator.frames import FrameReader, is_plain
from regx.targets.target import Target


class PenalizedCV(BaseEstimator):  # type: ignore[misc]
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

    def _read(self, X: Any, y: ArrayLike, y_numeric: bool) -> tuple[Matrix, NDArray[Any]]:
        """The training rows as numbers, and the target."""
        if is_plain(X):
            x, target = validate_data(
                self,
                X,
                y,
                dtype=np.float64,
                accept_sparse="csr",
                y_numeric=y_numeric,
                ensure_all_finite=False,
            )
            self._reader: FrameReader | None = None
            self._variables = [Variable(str(label)) for label in self._labels(X)]
            if issparse(x) and not x.has_canonical_format:
                # Entries that are listed twice add up, and the user's own matrix is left alone.
                (x := x.copy()).sum_duplicates()
            return compressed(x) if issparse(x) else x, target
        validate_data(self, X, y, skip_check_array=True)
        self._reader, x = FrameReader.learn(X)
        self._variables = self._reader.variables
        return x, check_X_y(x, y, y_numeric=y_numeric, ensure_all_finite=False, estimator=self)[1]

    def _features(self, X: Any) -> Any:
        """New rows, with a column for each coefficient."""
        check_is_fitted(self)
        if self._preparation is None and is_plain(X):
            return validate_data(self, X, dtype=np.float64, accept_sparse="csr", reset=False)
        if not hasattr(X, "columns"):
            raise RegxError(
                "the model was fitted to a frame with text or gaps, so X must be a frame."
            )
        validate_data(self, X, skip_check_array=True, reset=False)
        x = (self._reader or FrameReader.of_numbers(self._variables)).read(X)
        # A column that had no gaps in training has no flag for them, and they get its mean.
        x = np.where(np.isnan(x) & ~np.isnan(self._means), self._means, x)
        return x if self._preparation is None else self._preparation.transform(x)

    def _search(
        self, X: ArrayLike, block: Block, target: Target, groups: ArrayLike | None
    ) -> CoefficientPath:
        """Set the attributes of the search, and return the chosen fit. `X` gives column labels."""
        spec, jobs = self._spec(), self.n_jobs or 1
        design = replace(self._design(X, block), family=target.family)
        if self.model in target.refused_models:
            raise RegxError(f"{self.model} does not apply to the {target.kind} family.")
        pool = Pool(jobs if jobs > 0 else max(usable_cores() + 1 + jobs, 1))
        splitter = check_cv(self.cv, block.y, classifier=is_classifier(self))
        splits = list(splitter.split(block.x, block.y, groups))
        with single_threaded_blas():
            whole, folds = _fold(block, splits, design.basis, pool)
            # One sum finds a NaN or an infinity, and the moments take that sum anyway.
            if not np.all(np.isfinite(whole.moments().offset)):
                check_array(block.x, accept_sparse=True, input_name="X", estimator=self)
            found = search(Folds(Fitter(design, whole), folds, pool), [spec], metric=target.loss)
        curve = found.best(self.model)
        fit = curve.fit(self.rule)
        self.alpha_ = float(fit.alphas[0])
        self.l1_ratio_ = fit.penalty.l1_share
        self.gamma_ = getattr(fit.penalty, "gamma", 1.0)
        self.alphas_, self.deviance_path_ = curve.path.alphas, curve.scores.deviance
        self.max_kkt_ = found.max_kkt
        self._keep_preparation(fit.preparation)
        if self.alphas is not None and (edge := curve.edge):
            end, advice = ("largest", "stronger") if edge == "top" else ("smallest", "weaker")
            alpha = curve.path.alphas[curve.scores.best]
            message = (
                f"The best alpha, {alpha:.4g}, is the {end} of the grid, so a {advice} penalty may "
                "do better. With alphas=None the grid grows as far as it needs to."
            )
            warnings.warn(message, UserWarning, stacklevel=3)
        return fit

    def _keep_preparation(self, preparation: Preparation) -> None:
        basis = preparation.basis
        self.coef_names_ = np.array(preparation.names, dtype=object)
        self._preparation = None if basis.plain else preparation
        gapless = [own.levels is None and own.filler is None for own in basis.variables]
        self._means = np.where(gapless, preparation.centre.mean[basis.starts[:-1]], np.nan)

    @property
    def penalty(self) -> str:
        """The penalty's scikit-learn name. On "l1", `SelectFromModel` keeps every non-zero."""
        penalty = PENALTIES.get(self.model, Lasso)
        if penalty is ElasticNet and getattr(self, "l1_ratio_", None) != 1:
            return "elasticnet"
        return "l1" if penalty.selects else "l2" if penalty.has_alpha else "none"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask for whatever the splitter asks for, as `LassoCV` does."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if hasattr(self.cv, "split"):
            to_split = MethodMapping().add(caller="fit", callee="split")
            router.add(splitter=self.cv, method_mapping=to_split)
        return router

    def _spec(self) -> ModelSpec:
        names = tuple(name for name, penalty in PENALTIES.items() if not penalty.own_basis)
        if not isinstance(self.model, str) or self.model not in names:
            hint = "use regx.run." if self.model == Additive.name else None
            raise RegxError(f"model must be one of {names}, not {self.model!r}.", hint)
        if self.rule not in ("min", "1se"):
            raise RegxError(f'rule must be "min" or "1se", not {self.rule!r}.')
        spec = ModelSpec(PENALTIES[self.model], self._alphas())
        if self.l1_ratio is not None:
            if "l1_ratio" not in spec.all_options:
                raise RegxError(
                    f"{self.model} takes no l1_ratio.", f'use model="{ElasticNet.name}".'
                )
            spec = replace(
                spec, options={"l1_ratio": checked_numbers("l1_ratio", self.l1_ratio, 1.0)}
            )
        if spec.candidate_count > MAX_CANDIDATES:
            raise RegxError(
                f"the grid has {spec.candidate_count:,} candidates, and the limit is "
                f"{MAX_CANDIDATES:,}.",
                "use fewer alphas or mixes; their numbers multiply.",
            )
        return spec

    def _alphas(self) -> list[float] | RelativeGrid | None:
        if not isinstance(self.alphas, Integral):
            return checked_numbers("alphas", self.alphas)
        if int(self.alphas) < 2:
            raise RegxError("a count of alphas must be at least 2.", "give one alpha in a list.")
        return RelativeGrid(int(self.alphas))

    def _labels(self, X: ArrayLike) -> list[Any]:
        return list(getattr(X, "columns", [f"x{j}" for j in range(self.n_features_in_)]))

    def _design(self, X: ArrayLike, block: Block) -> Design:
        basis = Basis(self._variables, rows=len(block.y), compressed=issparse(block.x))
        labels, design = self._labels(X), Design.of(basis, self.scale)
        constraints = design.constraints
        for j, factor in by_position(self.penalty_factors, labels, "penalty_factors").items():
            constraints.set_factor(j, *(checked_numbers("a penalty factor", [factor]) or ()))
        bounds: Any = self.bounds
        if isinstance(bounds, tuple | list) and all(np.ndim(end) == 0 for end in bounds):
            bounds = [bounds] * len(labels)
        for j, pair in by_position(bounds, labels, "bounds").items():
            constraints.set_bounds(j, *checked_bounds(labels[j], pair))
        return design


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
