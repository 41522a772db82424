"""`functools.cached_property`, without the lock that all instances share in Python 3.11.

With that lock folds would take turns, and a fit that waits for a shared pass would stop the others.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    def cached_property(compute):
        descriptor = functools.cached_property(compute)
        descriptor.lock = nullcontext()
        return descriptor
