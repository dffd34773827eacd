"""Our own file format: safetensors, with one metadata entry that names its kind and version."""

import contextlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np
import safetensors
from jaxtyping import Shaped

from jaxembed.errors import InputError, named
from jaxembed.io import files, outputs

# The newest version of each kind of file. All earlier ones are still read.
VERSIONS = {"vectors": 3, "map": 2, "encoder": 2, "checkpoint": 2}
SUFFIX = ".safetensors"
_KEY = "jaxembed"
_ALIGNMENT = 64
_DTYPES = {"U8": "u1", "U32": "<u4", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}

Arrays = Mapping[str, Shaped[np.ndarray, "..."]]


class Stored(NamedTuple):
    """The contents of a native file. Without a `version`, they are written in the newest."""

    kind: str
    settings: dict[str, Any]
    arrays: Arrays
    version: int | None = None


def writer(stored: Stored) -> outputs.Writer:
    """Gives the function that writes a native file. safetensors' own would hold two more copies."""
    version = stored.version or VERSIONS[stored.kind]
    entry = {"kind": stored.kind, "version": version, **stored.settings}
    header: dict[str, Any] = {"__metadata__": {_KEY: json.dumps(entry, sort_keys=True)}}
    # This order aligns every tensor, and a large one so well that JAX need not copy it.
    arrays = sorted(
        stored.arrays.items(),
        key=lambda item: (-math.gcd(item[1].nbytes, _ALIGNMENT), -item[1].nbytes, item[0]),
    )
    codes, end = {np.dtype(dtype): code for code, dtype in _DTYPES.items()}, 0
    for name, array in arrays:
        place = [end, end := end + array.nbytes]
        header[name] = {"dtype": codes[array.dtype], "shape": array.shape, "data_offsets": place}
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    start = len(text).to_bytes(8, "little") + text
    return lambda file: file.writelines([start, *(array.ravel().data for _, array in arrays)])


def read(path: files.PathLike, *kinds: str) -> Stored:
    """Opens a file of one of `kinds`, memory-mapped. Nothing in it is run."""
    check_uncompressed(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path}: a native file is mapped, so it cannot be a pipe or a folder")
    try:
        with files.open_input(path) as raw, safetensors.safe_open(path, "numpy") as file:
            if _KEY not in (metadata := file.metadata() or {}):
                raise InputError(
                    f"{path}: is a safetensors file that was not written by jaxembed, and has no "
                    f"words; save its matrix as .npy, and convert that with a {named('word_list')}"
                )
            settings = json.loads(metadata[_KEY])
            version, found = settings.pop("version"), settings.pop("kind")
            if found not in kinds:
                raise InputError(f"{path}: is a file of kind {found}, not {' or '.join(kinds)}")
            if version > VERSIONS[found]:
                raise InputError(
                    f"{path}: has format version {version}, and this jaxembed reads up to "
                    f"{VERSIONS[found]}; upgrade jaxembed"
                )
            return Stored(found, settings, _mapped(raw), version)
    except InputError:
        raise
    except (
        safetensors.SafetensorError,
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        RecursionError,
    ) as error:
        raise InputError(f"{path}: is damaged, or was not written by jaxembed ({error})") from error


def _mapped(file: IO[bytes]) -> Arrays:
    """Maps the tensors of a file that safetensors has checked. Its own reader would copy them."""
    size = int.from_bytes(file.read(8), "little")
    header = json.loads(file.read(size))
    del header["__metadata__"]
    data = np.asarray(np.memmap(file, np.uint8, "c"))[8 + size :]  # Writes stay in memory.
    return {
        name: data[slice(*at["data_offsets"])].view(_DTYPES[at["dtype"]]).reshape(at["shape"])
        for name, at in header.items()
    }


@contextlib.contextmanager
def interpreting(path: files.PathLike) -> Iterator[None]:
    """Reports the file as damaged if using its contents raises an error."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: is damaged ({error})") from error


def check_finite(arrays: Arrays) -> None:
    """Raises an error, for `interpreting` to report, if an array holds NaN or infinity."""
    for name, array in arrays.items():
        if array.dtype.kind != "f" or not np.isfinite(array).all():
            raise ValueError(f"{name} does not hold finite numbers")


def check_uncompressed(path: files.PathLike) -> None:
    """Refuses a compression suffix, since a native file is memory-mapped."""
    if files.is_compressed(path) or files.on_disk(path) != path:
        raise InputError(f"{path}: native files are not compressed; the name must end in {SUFFIX}")
