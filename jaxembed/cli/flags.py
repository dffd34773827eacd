"""One command's absl flags, most of them derived from an options class."""

import dataclasses
import difflib
import itertools
import textwrap
import typing
from collections.abc import Iterator
from typing import Any

from absl import flags as absl

from jaxembed.errors import InputError
from jaxembed.options.base import Options, help_text, value_type


class _NumbersParser(absl.ArgumentParser):
    def parse(self, argument: str) -> Any:
        return argument if argument.isalpha() else tuple(map(float, argument.split(",")))


_DEFINERS: dict[type, Any] = {
    bool: absl.DEFINE_boolean,
    int: absl.DEFINE_integer,
    float: absl.DEFINE_float,
    str: absl.DEFINE_string,
    list: absl.DEFINE_multi_string,
    tuple: lambda *flag, **where: absl.DEFINE(_NumbersParser(), *flag, **where),
}


class Flags:
    """The flags of one command, apart from absl's global ones. `a_b` is also spelt `a-b`."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._values = absl.FlagValues()
        self._names: list[str] = []
        self._lists: list[str] = []
        self._required: list[str] = []
        self._single_inputs: list[str] = []
        self._usage, self._fewest, self._most = "", 0, 0.0
        self.arguments: list[str] = []

    def __getitem__(self, name: str) -> Any:
        return self._values[name].value

    def add(
        self, name: str, kind: type, text: str, default: Any = None, *, required: bool = False
    ) -> None:
        """Defines a flag. One of kind `list` may be repeated, or take several values."""
        # Naming the module spares absl a search through all loaded ones.
        where: dict[str, Any] = {"flag_values": self._values, "module_name": __name__}
        _DEFINERS[kind](name, default, text, **where)
        if "_" in name:
            absl.DEFINE_alias(name.replace("_", "-"), name, **where)
        self._names.append(name)
        if kind is list:
            self._lists.append(name)
        if required:
            self._required.append(name)

    def add_input(self, name: str, text: str, *, required: bool = True) -> None:
        """Defines a flag for one input file. Repeating it is an error, not a silent override."""
        self.add(name, str, text, required=required)
        self._single_inputs.append(name)

    def add_arguments(self, usage: str, fewest: int, most: float) -> None:
        """Accepts positional arguments, which `parse` leaves in `arguments`."""
        self._usage, self._fewest, self._most = f" {usage}", fewest, most

    def add_options(self, options: type[Options]) -> None:
        """Defines a flag for each field of an options class."""
        for field in dataclasses.fields(options):
            kind = value_type(field)
            kind = {tuple: tuple, typing.Literal: str}.get(typing.get_origin(kind), kind)
            self.add(field.name, kind, help_text(field), field.default)

    def options[Kind: Options](self, kind: type[Kind]) -> Kind:
        """Makes an options object of the flags that were given, on top of any `--preset`."""
        given = {name: self[name] for name in kind.names() if self._values[name].present}
        return kind.preset(self["preset"] if kind.PRESETS else None, **given)

    def parse(self, arguments: list[str]) -> None:
        """Reads the command line, and refuses anything that is unknown, missing or repeated."""
        self._check_switches(arguments)
        arguments = arguments if self._usage else list(self._with_repeated_lists(arguments))
        try:
            _, *self.arguments = self._values([self._command, *arguments])
        except absl.UnrecognizedFlagError as error:
            near = difflib.get_close_matches(error.flagname, self._names, 1)
            hint = f"did you mean --{near[0]}?" if near else f"see jaxembed {self._command} --help"
            raise InputError(f"unknown flag --{error.flagname}; {hint}") from error
        except (absl.Error, UnicodeError) as error:  # The second from a --flagfile.
            raise InputError(str(error)) from error
        if self._usage and not self._fewest <= len(self.arguments) <= self._most:
            raise InputError(f"expected{self._usage}, but got {len(self.arguments)} arguments")
        if not self._usage and (stray := self.arguments):
            raise InputError(f"unexpected argument {stray[0]!r}; give each value its own flag")
        for name in self._single_inputs:
            if self._values[name].present > 1:
                raise InputError(f"--{name} is given more than once, but takes one value")
        for name in self._required:
            if not self[name]:
                raise InputError(f"--{name} is required; see jaxembed {self._command} --help")

    def _with_repeated_lists(self, arguments: list[str]) -> Iterator[str]:
        """Reads `--input a b`, as a shell leaves `--input *.txt`, as `--input a --input b`."""
        flag, filled = "", False
        for argument in arguments:
            if argument.startswith("-") and argument != "-":
                name, equals, _ = argument.partition("=")
                flag, filled = name * (name.lstrip("-") in self._lists), bool(equals)
            elif flag:
                yield from [flag] * filled
                filled = True
            yield argument

    def _check_switches(self, arguments: list[str]) -> None:
        """Refuses `--json false`, which absl takes for a switch that is on and an argument."""
        flagged = itertools.takewhile("--".__ne__, arguments)
        for flag, value in itertools.pairwise(flagged):
            name = flag.lstrip("-")
            switch = flag != name and name in self._values and self._values[name].boolean
            if switch and value.lower() in ("true", "false"):
                raise InputError(f"{flag} takes no value; write --{name} or --no{name}")

    def help(self, summary: str) -> str:
        """Gives the usage line, `summary`, and every flag with its help and default."""
        required = "".join(f" --{name} {name.upper()}" for name in self._required)
        lines = [f"usage: jaxembed {self._command}{required} [flags]{self._usage}", "", summary, ""]
        for name in self._names:
            flag = self._values[name]
            default = "" if flag.default is None else f" [{flag.default}]"
            text = flag.help.partition(";\n")[0] + default  # absl appends a note to lists.
            lines.append(
                textwrap.fill(
                    text, 100, initial_indent=f"  --{name:21} ", subsequent_indent=" " * 26
                )
            )
        return "\n".join(lines).rstrip()
