"""Array type names shared by every module."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Names = NDArray[np.object_]
Arrays = dict[str, NDArray[Any]]  # by name, as core/schema.py declares them
