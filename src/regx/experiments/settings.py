"""The config's features and models, in the engine's terms."""

from collections.abc import Sequence

from regx.config import Config
from regx.data.names import Names
from regx.engine.families.family import Family
from regx.engine.fitter import Design
from regx.engine.penalties import PENALTIES
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.term import Variable
from regx.errors import RegxError


def design_for(config: Config, family: Family, variables: Sequence[Variable], rows: int) -> Design:
    features = config.features
    pairs = column_pairs(variables, features.interactions, config.where("features.interactions"))
    basis = Basis(variables, max(features.polynomial), pairs, rows=rows)
    design = Design(family, basis, features.scale, Constraints.none(basis))
    if not (features.keep or features.penalty_factors or features.bounds or features.groups):
        return design
    # Of two terms with one name, the first is meant.
    terms = {term.name: j for j, term in reversed(list(enumerate(basis.terms)))}
    names = Names(reversed(terms), "the model", "feature")

    def term(key: str, given: str) -> int:
        return terms[names.find(given, config.where(f"features.{key}"))]

    for name, factor in features.penalty_factors.items():
        design.constraints.set_factor(term("penalty_factors", name), factor)
    for name in features.keep:
        design.constraints.set_factor(term("keep", name), 0.0)
    for name, (low, high) in features.bounds.items():
        design.constraints.set_bounds(term("bounds", name), low, high)
    grouped: set[int] = set()
    for group, members in features.groups.items():
        if shared := grouped & (own := {term(f"groups.{group}", name) for name in members}):
            name = basis.terms[min(shared)].name
            raise RegxError(f'{config.where("features.groups")}: "{name}" is in two groups.')
        design.constraints.join(sorted(own))
        grouped |= own
    return design


def column_pairs(
    variables: Sequence[Variable], given: Sequence[tuple[str, str]], where: str
) -> list[tuple[int, int]]:
    position = {variable.name: j for j, variable in enumerate(variables)}
    columns = Names(position, "the model", "column")
    pairs = []
    for pair in given:
        first, second = (position[columns.find(name, where)] for name in pair)
        if first == second and variables[first].levels is not None:
            raise RegxError(f'{where}: the category "{pair[0]}" cannot interact with itself.')
        pairs.append((first, second))
    return pairs


def straight_line_models(config: Config) -> list[str]:
    """The contenders that share the design's own basis."""
    return [name for name in config.contenders if not PENALTIES[name].own_basis]


def spec_for(config: Config, name: str) -> ModelSpec:
    """A model's configured settings, or its defaults if it is not listed."""
    model = config.contenders.get(name)
    return ModelSpec(PENALTIES[name]) if model is None else model.spec(name)
