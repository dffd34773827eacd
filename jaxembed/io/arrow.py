"""Views between NumPy and Arrow.

`pyarrow.array` and `to_numpy` import pandas where it is installed, which costs half a second.
"""

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Integer, Shaped
from numpy.typing import DTypeLike


def strings(
    data: bytes | pa.Buffer,
    offsets: Integer[np.ndarray, " bounds"],
    present: Bool[np.ndarray, " strings"] | None = None,
) -> pa.Array:
    """Views `data` between `offsets` as strings, null where not `present`. UTF-8 is unchecked."""
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    bounds = pa.py_buffer(offsets.astype(np.int32, copy=False))
    buffers = [validity, bounds, pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def offsets(array: pa.Array) -> Integer[np.ndarray, " bounds"]:
    """Where each item of an array of strings or lists starts, and where the last one ends."""
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


def from_numpy(values: Shaped[np.ndarray, " values"]) -> pa.Array:
    """Views NumPy's numbers as an Arrow array."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(array: pa.Array, dtype: DTypeLike) -> Shaped[np.ndarray, " values"]:
    """Views Arrow's numbers as a NumPy array. Those under a null are arbitrary."""
    return np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset :][: len(array)]
