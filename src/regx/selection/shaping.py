"""Monotone columns and a limit on columns, made to hold for whichever model wins."""

from collections.abc import Callable, Collection
from dataclasses import replace

from regx.engine.fitter import Design
from regx.engine.parts.rules import TermRules
from regx.engine.penalties.group_lasso import GroupLasso
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.terms.term import source_columns
from regx.errors import RegxError
from regx.phrases import count, listing


def shaped(
    design: Design, rules: TermRules, models: Collection[ModelSpec], cite: Callable[[str], str]
) -> tuple[Design, TermRules]:
    """Return the straight lines' design and the additive model's rules, each with all the limits.

    Raise if a model cannot keep to them. `cite` names "monotone" or "max_columns" in that error.
    """
    rules = rules.with_constraints(design.constraints)
    variables = design.basis.variables
    columns = source_columns(variables, range(len(variables)))
    if rules.max_columns and rules.max_columns < len(columns):
        _check_limit(design, rules.max_columns, models, cite("max_columns"))
    else:
        rules = replace(rules, max_columns=None)
    if rules.monotone and any(model.penalty is GroupLasso for model in models):
        raise RegxError(
            f"{cite('monotone')}: the {GroupLasso.label} cannot keep a column to one direction.",
            "use another model.",
        )
    constraints = design.constraints.with_directions(rules.monotone, cite("monotone"))
    return replace(design, constraints=constraints), rules


def _check_limit(design: Design, limit: int, models: Collection[ModelSpec], setting: str) -> None:
    forced = sorted(source_columns(design.basis.variables, design.constraints.forced_columns()))
    if len(forced) > limit:
        raise RegxError(
            f"{setting}: the limit is {count(limit, 'column')}, but {len(forced)} are kept, or "
            f"bounded away from zero: {listing(forced)}.",
            "raise the limit, or keep fewer.",
        )
    for model in models:
        if not model.can_drop_columns:
            raise RegxError(
                f"{setting}: the model {model.penalty.name} has no L1 penalty, so it cannot leave "
                "columns out.",
                "list only models that can, such as lasso, relaxed_lasso and additive.",
            )
