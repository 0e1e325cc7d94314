"""Reads users' files, with messages for what can go wrong."""

import math
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from skerry.models.core.errors import InputError
from skerry.models.core.wording import closest, quoted

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class File:
    """A file's bytes, and how messages name it."""

    name: str
    content: bytes

    def check_size(self, max_bytes: int) -> None:
        """Refuse a file beyond the limit."""
        check_size(self.name, len(self.content), max_bytes)

    def text(self) -> str:
        """Return the content as text, without a byte-order mark."""
        # With no sample to speak of, the first encoding that fits the whole content wins. Judged
        # by how much it looks like prose, a table in UTF-8 is sometimes taken for Windows-1252.
        match = from_bytes(
            self.content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
        ).best()
        if match is None:
            raise InputError(
                f"{self.name}: this is not text in UTF-8, UTF-16 or Windows-1252. Save the file "
                "with the encoding UTF-8 (in Excel, as 'CSV UTF-8')."
            )
        return str(match)

    def utf8(self) -> bytes:
        """Return the text in UTF-8."""
        return self.content if self.content.isascii() else self.text().encode()


def read_file(path: Path, max_bytes: int) -> File:
    """Read a regular file that is within the limit."""
    try:
        if path.is_file():
            check_size(str(path), path.stat().st_size, max_bytes)
            return File(str(path), path.read_bytes())
        if path.exists():
            raise InputError(f"{path}: this is a folder or a device. Name a file.")
        beside = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    near = closest(path.name, beside)
    fix = f"Did you mean {quoted(near)}?" if near else "Check the path."
    raise InputError(f"{path}: there is no such file. {fix}")


def check_size(name: str, size: int, max_bytes: int) -> None:
    """Refuse a file of this many bytes if it is beyond the limit."""
    if size > max_bytes:
        raise InputError(
            f"{name}: the file has {size / 1e6:,.1f} MB, and the limit for its kind is "
            f"{max_bytes / 1e6:,g} MB. Check that it is the right file, or reduce it."
        )
