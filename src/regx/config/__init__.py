"""Configs: their schema, and loading them with errors that give file, line and key."""

from regx.config.commands import Expected
from regx.config.dump import commented_config, dump_config
from regx.config.load import config_for_frame, load_config
from regx.config.overrides import parse_setting, select_models, with_settings
from regx.config.penalties import ModelConfig
from regx.config.schema import Config
from regx.config.table import DataConfig

__all__ = [
    "Config",
    "DataConfig",
    "Expected",
    "ModelConfig",
    "commented_config",
    "config_for_frame",
    "dump_config",
    "load_config",
    "parse_setting",
    "select_models",
    "with_settings",
]
