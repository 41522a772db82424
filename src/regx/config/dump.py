"""The resolved config as YAML, which loads back equal from any folder."""

from pathlib import Path
from typing import Any

import yaml

from regx.config.fields import evenly
from regx.config.penalties import MODEL_KEYS
from regx.config.schema import Config


def dump_config(config: Config) -> str:
    document = config.model_dump()
    for name, model in config.models.items():
        document["models"][name] = keys = model.model_dump(include=set(MODEL_KEYS[name]))
        if model.l1_ratio is not None:
            keys["l1_ratio"] = _compact(model.l1_ratio)
    document["paths"]["sweep_ratios"] = _compact(config.paths.sweep_ratios)
    for command, expectations in config.expect.items():
        for key, expected in expectations.items():
            if expected.tolerance is None:
                document["expect"][command][key] = expected.value
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def _compact(ratios: tuple[float, ...]) -> Any:
    low, high, count = ratios[0], ratios[-1], len(ratios)
    if count > 10 and low < high and ratios == evenly(low, high, count):
        return {"min": low, "max": high, "count": count}
    return ratios


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str | Path):
            # Only double quotes keep every kind of line break as it is.
            style = None if str(data).isprintable() else '"'
            return self.represent_scalar("tag:yaml.org,2002:str", str(data), style)
        if isinstance(data, list | tuple):
            return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)
        return super().represent_data(data)
