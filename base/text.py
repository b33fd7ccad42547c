"""Text files as users save them: UTF-8, or UTF-16 or UTF-32 with a byte order mark, and with any line ends."""

import io
from json import detect_encoding
from pathlib import Path

from cuescope.scene.errors import InputError


def read_text(path: Path, *, most_bytes: int | None = None, errors: str = "strict") -> str:
    """`errors="replace"` is for logs and the like, where a stray byte must not stop the reading."""
    try:
        with path.open("rb") as file:
            data = file.read(-1 if most_bytes is None else most_bytes + 1)
        if most_bytes is not None and len(data) > most_bytes:
            raise InputError(f"{path} is larger than {most_bytes / 2**20:g} MiB, the limit for such a file.")
        return io.TextIOWrapper(io.BytesIO(data), detect_encoding(data), errors).read()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def as_utf8(data: bytes) -> bytes:
    """For readers that work on bytes. Those that are not valid UTF-8, as in an old file's names, stay as they are."""
    encoding = detect_encoding(data)
    if encoding not in ("utf-8-sig", "utf-16", "utf-32"):  # those with a byte order mark
        return data
    return data.decode(encoding, "surrogateescape").encode(errors="surrogateescape")
