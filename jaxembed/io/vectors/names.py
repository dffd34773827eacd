"""The names of vector files: which format a suffix stands for, and what goes beside an output."""

import os
import re
from typing import NamedTuple, Self

from jaxembed.errors import InputError, named
from jaxembed.io import files, native, outputs

SUFFIXES = (".vec", ".txt", ".csv", ".bin", native.SUFFIX)


class OutputName(NamedTuple):
    """An output's name in two parts, such as `a` and `.vec.gz`, from which related names follow."""

    prefix: str
    suffix: str

    @classmethod
    def of(cls, output: files.PathLike, default_suffix: str) -> Self:
        """Splits a name. One without a vector suffix is all prefix, and gets the default."""
        outputs.check_prefix(output)
        name = os.fspath(output)
        if not os.path.basename(name):
            raise InputError(f"{named('output')} needs a file name or prefix, not {name!r}")
        if files.format_suffix(name) not in SUFFIXES:
            return cls(name, default_suffix)
        pattern = f"(.*)({re.escape(format_of(name))}.*)"
        return cls(*re.findall(pattern, name, re.IGNORECASE | re.DOTALL)[0])

    def vectors(self, tag: str = "") -> str:
        """The name of a vector file in the output's format, with `tag` before the suffix."""
        return self.prefix + tag + self.suffix

    def native(self, kind: str) -> str:
        """The name of the map, encoder or checkpoint that goes with the output."""
        return f"{self.prefix}.{kind}{native.SUFFIX}"


def format_of(path: files.PathLike) -> str:
    """Gives the suffix of the format that `path` would be written in, or refuses the name."""
    suffix = files.format_suffix(path) or (".vec" if outputs.is_stream(path) else "")
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: the suffix names the format; use one of {', '.join(SUFFIXES)}")
    if suffix == native.SUFFIX:
        native.check_uncompressed(path)
    return suffix
