"""A table and its config, in the terms that model selection takes."""

from collections.abc import Sequence
from dataclasses import replace

from regx.config import Config
from regx.config.table import AUTO
from regx.data.dataset import Dataset
from regx.data.target import values_of_target
from regx.engine.families.family import Family
from regx.engine.families.metrics import METRICS
from regx.engine.fitter import Design
from regx.engine.parts.rules import HIGHEST_ORDER, Pairs, TermRules
from regx.engine.penalties.additive import Additive
from regx.engine.pool import Pool
from regx.engine.selection.smoothing import smoothed_for_lines
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.errors import RegxError
from regx.selection.settings import NamedSetting, SearchSettings
from regx.selection.shaping import shaped
from regx.selection.trainer import Trainer
from regx.selection.training import Training
from regx.table.names import Names


def trainer_for(dataset: Dataset, pool: Pool) -> Trainer:
    """Return the trainer of the config's straight lines, on the table's training rows."""
    config = dataset.config
    training = _training(dataset)
    target = replace(dataset.target, ceiling=training.values.ceiling)
    models = {name: model.spec(name) for name, model in config.contenders.items()}
    design, rules = shaped(
        _design(dataset, target.family),
        _term_rules(dataset),
        models.values(),
        cite=lambda key: config.where(f"features.{key}"),
    )
    settings = SearchSettings(
        models=models,
        automatic=config.automatic,
        degrees=config.features.polynomial,
        rule=config.cv.rule,
        metric=METRICS[config.cv.metric] if config.cv.metric else None,
        strict=config.cv.strict_pipeline,
        terms=rules,
        may_change_link=config.data.family == config.data.link == AUTO,
        lines_only=_lines_only_setting(config),
    )
    family = smoothed_for_lines(design, training.sample)
    return Trainer(target, design, training, settings, pool).with_family(family)


def _training(dataset: Dataset) -> Training:
    validation = dataset.validation
    sampled, sample = dataset.survey.sample()
    with_held_out_sample = Training(
        dataset.rows,
        validation.splitter,
        validation.train,
        dataset.reading.transformed(sample),
        sampled,
        values_of_target(dataset),
        ends=dataset.survey.ends.values[:, :-1] if len(sampled) < dataset.rows.count else None,
        texts=dataset.texts,
    )
    return with_held_out_sample.only(validation.splitter, validation.train)


def _term_rules(dataset: Dataset) -> TermRules:
    """Return what the config asks of the model's terms."""
    config = dataset.config
    additive = config.contenders.get(Additive.name)
    return TermRules(
        order=additive.order if additive and additive.order != "auto" else HIGHEST_ORDER,
        pairs=_additive_pairs(dataset),
        max_columns=config.features.max_columns,
        monotone=_monotone(dataset),
    )


def _monotone(dataset: Dataset) -> dict[int, int]:
    """Return the sign of each monotone column, by its position among the features."""
    positions = {variable.name: j for j, variable in enumerate(dataset.variables)}
    where = dataset.config.where("features.monotone")
    signs = {}
    for entry, sign in dataset.declared.monotone.items():
        name = dataset.feature_called(entry)
        if name not in positions and name in dataset.roles:
            raise RegxError(
                f'{where}: "{name}" is not a feature, since its role is "{dataset.roles[name]}".',
                "only a feature that is a number has a direction.",
            )
        signs[positions[Names(positions, "the model", "feature").find(name, where)]] = sign
    return signs


def _additive_pairs(dataset: Dataset) -> Pairs | None:
    """Return the config's pairs for the additive model: a count, a list, or None for automatic."""
    config = dataset.config
    model = config.contenders.get(Additive.name)
    if model is None or model.pairs == "auto":
        return None
    if isinstance(model.pairs, int):
        return model.pairs
    pairs = _column_pairs(dataset, model.pairs, config.where(f"models.{Additive.name}.pairs"))
    return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})


def _lines_only_setting(config: Config) -> NamedSetting | None:
    """Return the first of the config's settings that means something only for straight lines."""
    features = config.features
    is_set = {
        "features.scale": not features.scale,
        "features.polynomial": features.polynomial != (1,),
        "features.interactions": features.interactions,
        "cv.strict_pipeline": not config.cv.strict_pipeline,
    }
    return next((NamedSetting(key, config.where(key)) for key in is_set if is_set[key]), None)


def _design(dataset: Dataset, family: Family) -> Design:
    config = dataset.config
    features = config.features
    variables = dataset.variables
    pairs = _column_pairs(dataset, features.interactions, config.where("features.interactions"))
    rows = dataset.rows.count
    basis = Basis(variables, max(features.polynomial), pairs, rows=rows)
    is_all_penalised = not features.keep and all(features.penalty_factors.values())
    if config.automatic and is_all_penalised and basis.is_quicker_compressed(rows):
        basis = basis.as_compressed()
    return Design(family, basis, features.scale, _constraints(dataset, basis))


def _constraints(dataset: Dataset, basis: Basis) -> Constraints:
    """Return the config's penalty factors, bounds and groups, on the terms that they name."""
    config = dataset.config
    features = config.features
    constraints = Constraints.none(basis)
    # Listing a wide table's terms takes time, which most runs need not spend.
    if not (features.keep or features.penalty_factors or features.bounds or features.groups):
        return constraints
    # Of two terms with one name, the first is meant.
    positions: dict[str, int] = {}
    for position, term in enumerate(basis.terms):
        positions.setdefault(term.name, position)
    names = Names(positions, "the model", "feature")

    def term_named(name: str, key: str) -> int:
        return positions[names.find(dataset.feature_called(name), config.where(f"features.{key}"))]

    for name, factor in features.penalty_factors.items():
        constraints.set_factor(term_named(name, "penalty_factors"), factor)
    for name in features.keep:
        constraints.set_factor(term_named(name, "keep"), 0.0)
    for name, (low, high) in features.bounds.items():
        constraints.set_bounds(term_named(name, "bounds"), low, high)
    grouped: set[int] = set()
    for group, members in features.groups.items():
        terms = {term_named(name, f"groups.{group}") for name in members}
        if repeated := grouped & terms:
            name = basis.terms[min(repeated)].name
            raise RegxError(f'{config.where("features.groups")}: "{name}" is in two groups.')
        constraints.join(sorted(terms))
        grouped |= terms
    return constraints


def _column_pairs(
    dataset: Dataset, named_pairs: Sequence[tuple[str, str]], where: str
) -> list[tuple[int, int]]:
    """Return pairs of column names as positions. `where` cites their setting in an error."""
    variables = dataset.variables
    positions = {variable.name: j for j, variable in enumerate(variables)}
    columns = Names(positions, "the model", "column")
    pairs = []
    for pair in named_pairs:
        first, second = (
            positions[columns.find(dataset.feature_called(name), where)] for name in pair
        )
        if first == second and variables[first].levels is not None:
            raise RegxError(f'{where}: the category "{pair[0]}" cannot interact with itself.')
        pairs.append((first, second))
    return pairs
