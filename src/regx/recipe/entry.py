"""The base of every part of model.json."""

from pydantic import BaseModel, ConfigDict


class Entry(BaseModel):
    """An immutable record that refuses unknown keys, and numbers that JSON cannot hold."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
