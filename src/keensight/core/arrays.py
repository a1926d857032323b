"""The name of NumPy's arrays in annotations."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
