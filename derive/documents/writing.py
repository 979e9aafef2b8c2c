"""Text back to bytes, and bytes to a file that is never seen half written."""

from __future__ import annotations

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from derive.core.errors import InputError

_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "windows-1252", "latin-1")


def encoding_of(data: bytes, text: str, name: str) -> tuple[bytes, str]:
    """The byte-order mark and the encoding that turn the text back into exactly these bytes."""
    for encoding in _ENCODINGS:
        for mark in ("", "\ufeff"):
            with suppress(UnicodeEncodeError):
                if (mark + text).encode(encoding) == data:
                    return mark.encode(encoding), encoding
    raise InputError(f"{name} is in an encoding that could not be written back unchanged; save it as UTF-8")


def write_atomically(path: Path, data: bytes) -> None:
    """Through any link, and keeping the mode and, where allowed, the owner of a file that is there."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".derive-{secrets.token_hex(8)}"
    try:
        exists = target.exists()
        if exists and not target.is_file():
            raise InputError(f"{path} is not a file")
        # Renaming over a file asks only the folder's leave.
        if exists and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
            raise InputError(f"{path} is read-only")
        with draft.open("xb") as file:
            if exists:
                with suppress(PermissionError, AttributeError):  # Windows has no chown
                    os.chown(draft, target.stat().st_uid, target.stat().st_gid)
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
