"""Configs: their schema, and loading them with errors that give file, line and key."""

from regx.config.commands import (
    CommandName,
    DuplicatesConfig,
    Expected,
    PathsConfig,
    StabilityConfig,
)
from regx.config.dump import commented_config, dump_config
from regx.config.load import BUILTINS, config_for_frame, load_config
from regx.config.overrides import parse_setting, select_models, with_settings
from regx.config.penalties import AlphaRange, AlphaRatio, ModelConfig
from regx.config.schema import Config
from regx.config.splits import CVConfig, HoldoutConfig
from regx.config.table import DataConfig, FeaturesConfig

__all__ = [
    "BUILTINS",
    "AlphaRange",
    "AlphaRatio",
    "CVConfig",
    "CommandName",
    "Config",
    "DataConfig",
    "DuplicatesConfig",
    "Expected",
    "FeaturesConfig",
    "HoldoutConfig",
    "ModelConfig",
    "PathsConfig",
    "StabilityConfig",
    "commented_config",
    "config_for_frame",
    "dump_config",
    "load_config",
    "parse_setting",
    "select_models",
    "with_settings",
]
