"""English text that every Python has on disk: the standard library's documentation strings."""

import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

_SKIPPED = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings"}
_DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
_WORD = re.compile(r"[a-z]{2,}")


def paragraphs() -> Iterator[list[str]]:
    """Gives each paragraph as lower-cased words, leaving out interactive examples."""
    library = Path(sysconfig.get_path("stdlib"))
    for entry in sorted(entry for entry in library.iterdir() if entry.name not in _SKIPPED):
        for path in sorted(entry.rglob("*.py")) if entry.is_dir() else [entry]:
            if path.suffix == ".py" and _SKIPPED.isdisjoint(path.relative_to(library).parts):
                for docstring in _DOCSTRING.findall(path.read_text("utf-8", "ignore")):
                    parts = docstring.lower().split("\n\n")
                    yield from (_WORD.findall(part) for part in parts if ">>>" not in part)
