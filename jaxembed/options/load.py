"""Settings for reading vectors."""

from jaxembed.options.base import GeometryName, Options, option, options_class

COLUMNS_HELP = (
    "Which columns of a dictionary or benchmark file hold the words and any rating, in that order: "
    "numbers from 1 or the header's names, as in 2,3,Mean. By default they are recognised."
)
HEADER_HELP = (
    "Whether the first row of {} labels its columns; --noheader says that it is data. By default "
    "that is inferred from the file."
)


def header_option(files: str = "a dictionary or benchmark file") -> bool | None:
    """Returns the switch that overrides header inference, for the commands that read a table."""
    return option(None, HEADER_HELP.format(files))


def force_option(what: str) -> bool:
    """The switch that overrides a check for junk, for the commands that make one."""
    return option(False, f"Go on even if {what}.")


def known_only_option() -> bool:
    """The switch that turns a table's subwords off, for the commands where that is of use."""
    return option(False, "Leave unseen words out, rather than build them from subwords.")


@options_class
class LoadOptions(Options):
    """How vectors are read."""

    limit: int | None = option(
        None, "Use only the first so many words of each table of vectors.", at_least=1
    )
    geometry: GeometryName | None = option(
        None, "The space that the vectors live in. By default it is recognised."
    )


@options_class
class ApplyOptions(LoadOptions):
    """How a saved map or encoder is applied."""

    force: bool = force_option("the vectors differ from those that the map was fitted on")
