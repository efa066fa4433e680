"""Array types, and the one way in which the solvers are compiled."""

import numba
import numpy as np

# Numba's matrix products call this BLAS. A thread limit reaches only a library already loaded.
import scipy.linalg.cython_blas  # noqa: F401
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]

# Sums may be reordered, so that they vectorise; infinities keep their meaning.
compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
