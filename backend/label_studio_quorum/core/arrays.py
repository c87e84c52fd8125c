"""Names for the array types that the core passes around."""

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
FeatureArray = NDArray[np.float32]
