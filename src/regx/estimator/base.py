"""What the estimators share: their parameters, and the search."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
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

from regx.engine.arrays import Matrix
from regx.engine.fitter import Design, Fitter
from regx.engine.parts.rules import HIGHEST_ORDER, TermRules
from regx.engine.path import CoefficientPath
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.lasso import Lasso
from regx.engine.pool import Pool, single_threaded_blas, usable_cores
from regx.engine.rows.blocks import Block
from regx.engine.selection.additive import Learner, search_additive
from regx.engine.selection.folds import Folds
from regx.engine.selection.model_spec import MAX_CANDIDATES, ModelSpec
from regx.engine.selection.search import search
from regx.engine.selection.smoothing import smoothed_for_curves, smoothed_for_lines
from regx.errors import RegxError
from regx.estimator.arguments import (
    LowHigh,
    by_position,
    checked_bounds,
    checked_count,
    checked_direction,
    checked_numbers,
    positions_of,
)
from regx.estimator.folds import groups_kept_together, make_folds, rows_to_search
from regx.estimator.frames import FrameModel, Training, is_plain, read_frame, read_plain
from regx.model.predictors import save_predictors
from regx.selection.shaping import shaped
from regx.targets.target import Target

_PLAIN_NUMBERS = {"dtype": np.float64, "accept_sparse": "csr"}


@dataclass(repr=False, eq=False)
class PenalizedCV(BaseEstimator):  # type: ignore[misc]
    """The parameters and the search of `PenalizedRegressorCV`, which documents them."""

    # Under metadata routing, it is the splitter that asks for `groups`.
    __metadata_request__fit: ClassVar = {"groups": UNUSED}

    model: str = Lasso.name
    alphas: ArrayLike | None = None
    l1_ratio: ArrayLike | None = None
    cv: Any = 5
    rule: Literal["min", "1se"] = "min"
    n_jobs: int | None = None
    _: KW_ONLY
    scale: bool = True
    penalty_factors: Mapping[str | int, float] | ArrayLike | None = None
    bounds: Mapping[str | int, LowHigh] | Sequence[LowHigh] | LowHigh | None = None
    monotone: Mapping[str | int, str | int] | ArrayLike | None = None
    max_columns: int | None = None
    order: int | None = None
    text: Sequence[str | int] | None = None

    @property
    def _is_additive(self) -> bool:
        return isinstance(self.model, str) and self.model == Additive.name

    def _read(self, X: Any, y: ArrayLike, *, y_numeric: bool) -> tuple[Training, NDArray[Any]]:
        """Return the training rows as numbers, and the target."""
        if self._is_additive and issparse(X):
            raise RegxError("the additive model takes no sparse X.", "pass X.toarray().")
        if not is_plain(X):
            validate_data(self, X, y, skip_check_array=True)
            text = None if self.text is None else positions_of(self.text, list(X.columns), "text")
            training = read_frame(X, text)
            if not self._is_additive:
                training = training.with_words_as_features()
            _, target = check_X_y(
                training.x, y, y_numeric=y_numeric, ensure_all_finite=False, estimator=self
            )
            return training, target
        if self.text:
            raise RegxError("text names columns of a frame, and X has only numbers.")
        x, target = validate_data(
            self, X, y, y_numeric=y_numeric, ensure_all_finite=False, **_PLAIN_NUMBERS
        )
        return read_plain(X, x), target

    def _linear_predictors(self, X: Any) -> Matrix:
        """Return the intercept plus the terms. A frame is first read as `predict` reads it."""
        check_is_fitted(self)
        if self._frame_model.was_plain and is_plain(X):
            x = validate_data(self, X, reset=False, **_PLAIN_NUMBERS)
            if hasattr(self, "coef_"):
                return np.asarray(x @ self.coef_.T + self.intercept_)
            predictors = self._frame_model.on_numbers(x.toarray() if issparse(x) else x)
        elif hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True, reset=False)
            predictors = self._frame_model.linear_predictors(X)
        else:
            raise RegxError(
                "the model was fitted to a frame with text or gaps, so X must be a frame."
            )
        return predictors.reshape(len(predictors), *np.shape(self.intercept_))

    def _search(
        self, training: Training, block: Block, target: Target, groups: ArrayLike | None
    ) -> None:
        """Cross-validate the model, and set the fitted attributes."""
        spec = self._spec()
        design = replace(self._design(training), family=target.family)
        design, rules = shaped(design, self._term_rules(training), [spec], cite=str)
        spec = spec.under(rules)
        if self.model in target.refused_models:
            raise RegxError(f"{self.model} does not apply to the {target.kind} family.")
        if (rules.bounds or rules.monotone) and "features.bounds" not in target.accepts:
            raise RegxError(
                f"a {target.kind} model takes no bounds and no monotone columns: "
                "each class has its coefficient."
            )
        jobs = self.n_jobs or 1
        pool = Pool(jobs if jobs > 0 else max(usable_cores() + 1 + jobs, 1))
        splitter = check_cv(self.cv, block.y, classifier=is_classifier(self))
        splits = list(splitter.split(block.x, block.y, groups))
        with single_threaded_blas():
            whole, folds = make_folds(
                block, splits, design.basis, pool, may_repeat=not self._is_additive
            )
            # One sum finds a NaN or an infinity, and the moments take that sum anyway.
            if not np.all(np.isfinite(whole.moments().offset)):
                check_array(block.x, accept_sparse=True, input_name="X", estimator=self)
            if self._is_additive:
                held = rows_to_search(block)
                codes = groups_kept_together(groups, splits)
                variables = (*design.basis.variables, *training.texts)
                learner = Learner(target.family, variables, rules, block.take(held), held, codes)
                family = smoothed_for_curves(learner)
                lines = Folds(Fitter(replace(design, family=family), whole), folds, pool)
                learner = replace(learner, family=family)
                searched = search_additive(lines, learner, spec, target.loss)
            else:
                family = smoothed_for_lines(design, block)
                lines = Folds(Fitter(replace(design, family=family), whole), folds, pool)
                searched = search(lines, [spec], metric=target.loss)
            on_lines = lines.fitter.objective().preparation
        curve = searched.best(self.model)
        fit = curve.fit(self.rule)
        self.alpha_ = float(fit.alphas[0])
        self.l1_ratio_ = fit.penalty.l1_share
        self.gamma_ = getattr(fit.penalty, "gamma", 1.0)
        self.alphas_ = curve.path.alphas
        self.deviance_path_ = curve.scores.deviance
        self.max_kkt_ = searched.max_kkt
        self._set_terms(fit)
        self._frame_model = FrameModel(training, fit, on_lines)
        if self.alphas is not None and curve.edge:
            end, advice = ("largest", "stronger") if curve.edge == "top" else ("smallest", "weaker")
            alpha = curve.path.alphas[curve.scores.best]
            message = (
                f"The best alpha, {alpha:.4g}, is the {end} of the grid, so a {advice} penalty may "
                "do better. With alphas=None the grid grows as far as it needs to."
            )
            warnings.warn(message, UserWarning, stacklevel=3)

    def _set_terms(self, fit: CoefficientPath) -> None:
        """Set the intercept, and the coefficients of straight lines or else the tables.

        A classifier's have a first axis for its linear predictors, as in scikit-learn.
        """
        for name in ("coef_", "coef_names_", "terms_"):
            self.__dict__.pop(name, None)
        by_output = slice(None) if is_classifier(self) else 0
        intercepts = np.concatenate([path.intercepts for path in fit.outputs])
        self.intercept_ = intercepts if is_classifier(self) else float(intercepts[0])
        if self._is_additive:
            self.terms_ = [list(output.terms) for output in save_predictors(fit)[0]][by_output]
        else:
            self.coef_ = np.vstack([path.coefficients for path in fit.outputs])[by_output]
            self.coef_names_ = np.array(fit.preparation.names, dtype=object)

    @property
    def penalty(self) -> str:
        """The penalty's scikit-learn name. On "l1", `SelectFromModel` keeps every non-zero."""
        penalty = PENALTIES.get(self.model, Lasso)
        if penalty is ElasticNet and getattr(self, "l1_ratio_", None) != 1:
            return "elasticnet"
        if penalty.selects:
            return "l1"
        return "l2" if penalty.has_alpha else "none"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self._is_additive
        return tags

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask for whatever the splitter asks for, as `LassoCV` does."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if hasattr(self.cv, "split"):
            to_split = MethodMapping().add(caller="fit", callee="split")
            router.add(splitter=self.cv, method_mapping=to_split)
        return router

    def _spec(self) -> ModelSpec:
        """Return the penalties to search, once the parameters that give them are checked."""
        names = tuple(PENALTIES)
        if not isinstance(self.model, str) or self.model not in names:
            raise RegxError(f"model must be one of {names}, not {self.model!r}.")
        if self._is_additive and not self.scale:
            raise RegxError("scale=False does not apply to the additive model.")
        if self.order is not None and not self._is_additive:
            raise RegxError(f"{self.model} takes no order.", f'use model="{Additive.name}".')
        if self.rule not in ("min", "1se"):
            raise RegxError(f'rule must be "min" or "1se", not {self.rule!r}.')
        spec = ModelSpec(PENALTIES[self.model], self._alphas())
        if self.l1_ratio is not None:
            if "l1_ratio" not in spec.all_options:
                raise RegxError(
                    f"{self.model} takes no l1_ratio.", f'use model="{ElasticNet.name}".'
                )
            mixes = checked_numbers("l1_ratio", self.l1_ratio, highest=1.0)
            spec = replace(spec, options={"l1_ratio": mixes})
        if spec.candidate_count > MAX_CANDIDATES:
            raise RegxError(
                f"the grid has {spec.candidate_count:,} candidates, and the limit is "
                f"{MAX_CANDIDATES:,}.",
                "use fewer alphas or mixes; their numbers multiply.",
            )
        return spec

    def _alphas(self) -> list[float] | RelativeGrid | None:
        if self.alphas is None:
            return None
        if not isinstance(self.alphas, Integral):
            return checked_numbers("alphas", self.alphas)
        if int(self.alphas) < 2:
            raise RegxError("a count of alphas must be at least 2.", "give one alpha in a list.")
        return RelativeGrid(int(self.alphas))

    def _term_rules(self, training: Training) -> TermRules:
        """Return the monotone columns and the limits, once they are checked."""
        labels = training.labels
        monotone: dict[int, int] = {}
        for j, direction in by_position(self.monotone, labels, "monotone").items():
            if sign := checked_direction(labels[j], direction):
                monotone |= dict.fromkeys(training.variables_from(j), sign)
        return TermRules(
            order=checked_count("order", self.order, HIGHEST_ORDER) or HIGHEST_ORDER,
            max_columns=checked_count("max_columns", self.max_columns),
            monotone=monotone,
            weights_are_counts=True,
        )

    def _design(self, training: Training) -> Design:
        """Return the basis of these rows, with the penalty factors and bounds set on it."""
        labels = training.labels
        design = Design.of(training.basis, self.scale)
        for j, entry in by_position(self.penalty_factors, labels, "penalty_factors").items():
            (factor,) = checked_numbers("a penalty factor", [entry])
            for term in training.variables_from(j):
                design.constraints.set_factor(term, factor)
        bounds: Any = self.bounds
        is_one_pair = isinstance(bounds, tuple | list) and all(np.ndim(end) == 0 for end in bounds)
        if is_one_pair:
            bounds = [bounds] * len(labels)
        for j, pair in by_position(bounds, labels, "bounds").items():
            for term in training.variables_from(j):
                design.constraints.set_bounds(term, *checked_bounds(labels[j], pair))
        return design
