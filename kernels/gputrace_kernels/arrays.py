"""The array types of kernels. A kernel's signature is read from these annotations."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

Bytes = Annotated[NDArray[np.uint8], "uint8", 1, "in"]
Indexes = Annotated[NDArray[np.int32], "int32", 1, "in"]
Longs = Annotated[NDArray[np.int64], "int64", 1, "in"]
Table = Annotated[NDArray[np.int64], "int64", 2, "in"]
Doubles = Annotated[NDArray[np.float64], "float64", 1, "in"]

OutBytes = Annotated[NDArray[np.uint8], "uint8", 1, "out"]
OutIndexes = Annotated[NDArray[np.int32], "int32", 1, "out"]
OutLongs = Annotated[NDArray[np.int64], "int64", 1, "out"]
OutTable = Annotated[NDArray[np.int64], "int64", 2, "out"]
OutDoubles = Annotated[NDArray[np.float64], "float64", 1, "out"]

NULL = -(2**63)
"""Stands for an unknown int64 inside kernels. It never reaches a store or a report."""

GREATEST = 2**63 - 1

FAR = 2**62 - 1
"""Later than any time; `-FAR` is earlier."""
