"""Exact, leak-free ridge, lasso and elastic net.

Names are imported on first use, so that `regx --help` does not wait for the numerics.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regx._version import __version__
from regx.errors import RegxError

if TYPE_CHECKING:
    from regx.api import Model, Result, load_model
    from regx.estimator import PenalizedClassifierCV, PenalizedRegressorCV
    from regx.runner import run

__all__ = [
    "Model",
    "PenalizedClassifierCV",
    "PenalizedRegressorCV",
    "RegxError",
    "Result",
    "__version__",
    "load_model",
    "run",
]

_MODULE_OF = {
    "Model": "api",
    "PenalizedClassifierCV": "estimator",
    "PenalizedRegressorCV": "estimator",
    "Result": "api",
    "load_model": "api",
    "run": "runner",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'regx' has no attribute {name!r}")
    return getattr(import_module(f"regx.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
