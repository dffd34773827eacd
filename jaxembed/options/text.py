"""Settings for reading a corpus or documents."""

import codecs
from typing import ClassVar, Literal

from jaxembed.errors import InputError, named
from jaxembed.options.base import Options, option, options_class
from jaxembed.options.load import header_option

TokenizerName = Literal["auto", "whitespace", "words"]
ListElements = Literal["auto", "tokens", "texts"]
RecordFormat = Literal["jsonl", "csv", "tsv", "parquet", "baskets"]
MarkupFormat = Literal["conll", "wikiextractor", "fasttext", "subtitles", "html"]


@options_class
class TextOptions(Options):
    """Where the text is in its files, and how it is split into words."""

    INFERRED: ClassVar[tuple[str, ...]] = ("text_column", "header")

    input_format: Literal["auto", "text", RecordFormat, MarkupFormat] = option(
        "auto",
        "The files' format. By default their suffix says, or else the syntax of their first lines; "
        "text takes every token as it is. A basket is a line of tokens with commas between them.",
        formerly="text",
    )
    text_column: str | None = option(
        None,
        "Which column of the records holds text or token lists: its name, its number from 1, or a "
        "nested field such as meta.text. By default the one that evidently does.",
    )
    list_elements: ListElements = option(
        "auto",
        "Whether each element of a list in a record is one token, or a text to split into words. "
        "auto splits sentences and paragraphs.",
        formerly="tokens",
    )
    header: bool | None = header_option("a CSV or TSV file")
    encoding: str | None = option(
        None,
        "The text files' encoding, such as latin-1 or utf-16. By default UTF-8, where other bytes "
        "stay in their word; utf-8:ignore drops them.",
        formerly="utf-8:ignore",
    )
    tokenizer: TokenizerName = option(
        "auto",
        "How text is split. whitespace keeps all that lies between spaces. words lower-cases, "
        "drops punctuation and joins wrapped lines. auto does that to raw prose only.",
        formerly="whitespace",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        name, _, errors = (self.encoding or "utf-8").partition(":")
        try:
            "".encode(name), codecs.lookup(name), codecs.lookup_error(errors or "strict")
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{named('encoding')} must be one that Python knows: {error}"
            ) from error

    @property
    def is_legacy(self) -> bool:
        """Whether text is read by the rules of `reader_version` 1."""
        return False


@options_class
class CorpusOptions(TextOptions):
    """How a corpus is read, and which of its words are joined into phrases."""

    phrases: bool = option(False, "Join pairs of words that belong together, as in new_york.")
    phrase_threshold: float = option(
        0.5,
        "How strongly a pair must belong together, by normalised pointwise mutual information: "
        "0 is chance, and 1 is never apart.",
        above=0,
        at_most=1,
    )
    reader_version: int = option(
        2,
        "The version of the rules that turn a corpus into tokens. Checkpoints of earlier releases "
        "resume with 1, which keeps markup and joins phrases across punctuation.",
        at_least=1,
        at_most=2,
        formerly=1,
    )

    @property
    def is_legacy(self) -> bool:
        """Whether text is read by the rules of `reader_version` 1."""
        return self.reader_version == 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unused(["phrase_threshold"] * (not self.phrases), f"without {named('phrases')}")
