"""Names for the array shapes that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
# In single or double precision.
Array = NDArray[Any]
Index = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)
