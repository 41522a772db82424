"""Turning a command's flags into config settings."""

from typing import Any

from regx.config import Config, load_config, parse_setting, select_models
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.terms.constraints import DIRECTIONS
from regx.errors import RegxError
from regx.flags import ALL, FlagValues
from regx.table.table import READING_KEYS


def settings_from(flags: FlagValues) -> list[tuple[str, Any]]:
    """Return the dotted config keys that the flags set, with `--set` last so that it wins."""
    settings = [
        (flag.key, flags[flag.name])
        for flag in ALL
        if flag.key and flags.get(flag.name) is not None
    ]
    return [*settings, *_monotone_settings(flags), *map(parse_setting, flags["set"] or ())]


def _monotone_settings(flags: FlagValues) -> list[tuple[str, str]]:
    """Return an entry of `features.monotone` for each `--increasing` and `--decreasing`."""
    directions: dict[str, str] = {}
    for direction in DIRECTIONS:
        for name in flags.get(direction) or ():
            if directions.setdefault(name, direction) != direction:
                raise RegxError(f'features.monotone: "{name}" is both increasing and decreasing.')
    return [(f"features.monotone.{name}", direction) for name, direction in directions.items()]


def experiment_config(command: str, source: str | None, flags: FlagValues) -> Config:
    """Load the config that an experiment runs with: its source, changed by its flags."""
    models = [name.strip() for name in split_at_commas(flags["model"])]
    l1_ratios = flags["l1_ratio"] or []
    settings: list[tuple[str, Any]] = []
    if flags["seed"] is not None:
        settings += [("duplicates.seed", flags["seed"]), ("stability.seed", flags["seed"])]
    if command != "stability":
        config = load_config(source, settings + settings_from(flags))
        return select_models(config, models, l1_ratios)

    # For this command, --model and --l1-ratio describe the one selector.
    if len(models) > 1 or len(l1_ratios) > 1:
        raise RegxError("regx stability takes one --model and one --l1-ratio.")
    if l1_ratios:
        settings += [("stability.model", ElasticNet.name), ("stability.l1_ratio", l1_ratios[0])]
    if models:
        settings.append(("stability.model", models[0]))
    return load_config(source, settings + settings_from(flags))


def reading_options(flags: FlagValues) -> dict[str, Any]:
    """Return the reading keys that `--set` gives a saved model, which takes no other key."""
    allowed = [f"data.{key}" for key in READING_KEYS]
    options = {}
    for key, value in map(parse_setting, flags["set"] or ()):
        if key not in allowed:
            raise RegxError(
                f"--set {key} has no bearing on a saved model.", f"it takes {', '.join(allowed)}."
            )
        options[key.removeprefix("data.")] = value
    return options


def split_at_commas(entries: list[str] | None) -> list[str]:
    """Return the values of a repeatable flag, each of whose entries may be `a,b`."""
    return [value for entry in entries or () for value in entry.split(",")]
