"""Prints results on stdout: as text for people, or as JSON for programs."""

import json
import math
from typing import Any

from jaxembed.cli.flags import Flags


def define(flags: Flags) -> None:
    """Adds the flag that `show` reads."""
    flags.add("json", bool, "Print the result as JSON.", False)


def show(flags: Flags, result: object, as_json: object = None) -> None:
    """Prints a result, if there is one. With `--json`, prints `as_json` or else the result."""
    if flags["json"]:
        print(json.dumps(_plain(result if as_json is None else as_json), indent=2))
    elif result is not None:
        print(result)


def _plain(value: Any) -> Any:
    """Turns named tuples into dicts, arrays into lists, and NaN, which JSON lacks, into None."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
