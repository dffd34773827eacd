"""The errors for mistakes that a user can mend, and how their messages name an argument."""

import contextlib
import contextvars
from collections.abc import Iterator

_in_command = contextvars.ContextVar("in_command", default=False)


class InputError(ValueError):
    """A file, flag or argument is wrong. The message is one line that names the cause."""


class MissingWordError(InputError, KeyError):
    """A table has no vector for a word. The message suggests similar spellings."""

    __str__ = InputError.__str__  # KeyError would put the message in quotes.


def named(argument: str, value: object = None, *, flag: str | None = None) -> str:
    """Writes an argument as the user would type it: `top=3` in Python, `--top 3` in a command.

    `flag` is the flag's name, where that differs from the argument's.
    """
    if not _in_command.get():
        return f"`{argument}`" if value is None else f"`{argument}={value!r}`"
    if value is False:
        return f"--no{flag or argument}"
    return f"--{flag or argument}" + ("" if value is None or value is True else f" {value}")


@contextlib.contextmanager
def naming_flags() -> Iterator[None]:
    """Makes messages name flags rather than Python's arguments, while a command runs."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)
