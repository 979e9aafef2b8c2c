"""Files to text, and folders to files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from derive.core.errors import InputError
from derive.core.limits import DOCUMENT_BYTES, NOTEBOOK_BYTES

SUFFIXES = (".tex", ".md", ".markdown", ".rmd", ".qmd", ".ipynb", ".txt")


def decode(data: bytes, name: str) -> str:
    """By its byte-order mark, or else as UTF-8 or Windows-1252. Statistical guessers take formulas for noise."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{name} is not text; save it as UTF-8")
    return text


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"there is no file {path}")
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than {limit // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def read_text(path: Path) -> str:
    return decode(read_bytes(path, NOTEBOOK_BYTES if path.suffix.lower() == ".ipynb" else DOCUMENT_BYTES), str(path))


def documents_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file that is named, and each document in a folder's tree. Hidden ones and links out of it are left."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for inner in sorted(path.rglob("*")):
            is_hidden = any(part.startswith((".", "__MACOSX")) for part in inner.relative_to(path).parts)
            is_document = inner.suffix.lower() in SUFFIXES and inner.is_file()
            if is_document and not is_hidden and inner.resolve().is_relative_to(path.resolve()):
                yield inner
