"""Flags: each sets one dotted key, and wins over the file."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from regx.config.document import from_python, read_text
from regx.config.explain import validate
from regx.config.fields import EMPTY, Invalid
from regx.config.origins import Origins
from regx.config.penalties import DEFAULT_MODELS, by_name
from regx.config.schema import Config
from regx.engine.penalties.elastic_net import ElasticNet
from regx.errors import RegxError

# Below these keys, the rest is one column name or summary path, whatever dots it holds.
_NAMED_BY_USER = (
    "features.penalty_factors.",
    "features.bounds.",
    "features.groups.",
    "features.monotone.",
    "data.placeholders.",
    "expect.",
)


def parse_setting(setting: str) -> tuple[str, Any]:
    """Split `cv.rule=1se`. The value is YAML if it opens with a bracket or a quote, else text."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not key or not equals:
        raise RegxError(f'--set needs KEY=VALUE, but got "{setting}".', "try --set cv.rule=1se")
    if text.startswith(("[", "{", '"', "'")):
        return key, read_text(text, f"--set {key}", _key_path(key))[0]
    return key, None if text in EMPTY else text


def _key_path(key: str) -> tuple[str, ...]:
    return tuple(key.split(".", maxsplit=2 if key.startswith(_NAMED_BY_USER) else -1))


def apply(document: dict[str, Any], origins: Origins, key: str, value: Any) -> None:
    """Set one dotted key in the document, creating its enclosing sections as needed."""
    *parents, last = _key_path(key)
    if parents[:1] == ["models"]:
        try:
            document["models"] = by_name(document.get("models") or DEFAULT_MODELS)
        except Invalid as error:
            raise RegxError(f"{origins.where('models')}: {error.message}", error.hint) from None
    section = document
    for depth, parent in enumerate(parents, start=1):
        if not isinstance(section.get(parent), dict):
            if depth == 1 and section.get(parent) is not None:
                raise RegxError(
                    f"{origins.where(parent)}: this has no keys, so {key} cannot be set."
                )
            section[parent] = {}
            origins.override(".".join(parents[:depth]))
        section = section[parent]
    section[last] = from_python(value, key)
    origins.override(key)


def with_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    """Return the config with some `section.key` settings changed."""
    document = dict(config)
    for key, value in settings.items():
        section, name = key.split(".")
        document[section] = dict(document[section]) | {name: value}
    return validate(document, config._origins)


def select_models(config: Config, names: Sequence[str], l1_ratio: Sequence[float]) -> Config:
    """Apply `--model` and `--l1-ratio`; the models named keep their settings from the config."""
    if not names and not l1_ratio:
        return config
    origins = deepcopy(config._origins)
    known = {name: model.model_dump() for name, model in config.contenders.items()}
    models = {name: known.get(name, {}) for name in names} if names else known
    for name in models.keys() - known.keys():
        origins.override(f"models.{name}")
    config = validate({**dict(config), "models": models}, origins)
    if not l1_ratio:
        return config
    if ElasticNet.name not in models:
        raise RegxError(
            f"--l1-ratio is for the elastic net, but the models are {', '.join(models)}.",
            f"add --model {ElasticNet.name}.",
        )
    document = {**dict(config), "models": models}
    apply(document, origins, f"models.{ElasticNet.name}.l1_ratio", l1_ratio)
    return validate(document, origins)
