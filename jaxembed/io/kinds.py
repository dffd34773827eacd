"""Names the kind of a file that a reader cannot use, from its first bytes, and the way out."""

import re

from jaxembed.errors import InputError, named
from jaxembed.io.files import PathLike, format_suffix

QUANTISED_FASTTEXT = (
    "a quantised fastText model (.ftz); give the .bin or .vec that it came from, or export its "
    "vectors with `fasttext print-word-vectors MODEL < words.txt > words.vec`"
)
_FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
_KINDS = {
    rb"\x80[\x02-\x05]": (
        "a Python pickle, such as a model that gensim saved, which is never opened because it can "
        "run code; load it in gensim, and pass the object or call save_word2vec_format"
    ),
    rb"\x93NUMPY": "a NumPy array, which has no words; convert it with a {word_list}",
    _FASTTEXT_MAGIC: "a fastText model; give it as vectors, with a name that ends in .bin",
    rb".{257}ustar[\0 ]": "a tar archive; unpack it and name one file",
    rb"PK\x03\x04": "a zip archive, like .npz, .pt and .xlsx; export it as text, or name it .zip",
    rb"\x1f\x8b\x08": "compressed with gzip; end its name in .gz",
    rb"BZh\d1AY&SY": "compressed with bzip2; end its name in .bz2",
    rb"\xfd7zXZ\0": "compressed with xz; end its name in .xz",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard; end its name in .zst",
    rb".{4}\0{4}\{\"": "a safetensors file; end its name in .safetensors",
    rb"PAR1\x15": "a Parquet file; name a corpus .parquet, and pass vectors as a frame",
    rb"\x89HDF\r\n": "an HDF5 file; export its contents as text",
    rb"%PDF-\d": "a PDF document; extract its text, as pdftotext does",
    rb"SQLite format 3\0": "an SQLite database; export its contents as text",
}


def refuse_foreign(start: bytes, path: PathLike) -> None:
    """Refuses a file that begins as one of the kinds that no reader of ours takes."""
    if start.startswith(_FASTTEXT_MAGIC) and format_suffix(path) == ".ftz":
        raise InputError(f"{path}: is {QUANTISED_FASTTEXT}")
    for pattern, kind in _KINDS.items():
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"{path}: is {kind.format(word_list=named('word_list'))}")
