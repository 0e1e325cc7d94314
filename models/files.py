"""Reads users' files, with messages for what can go wrong."""

from dataclasses import dataclass
from pathlib import Path

from skerry.models.errors import InputError
from skerry.models.wording import closest, quoted


@dataclass(frozen=True)
class File:
    """A file's bytes, and how messages name it."""

    name: str
    content: bytes

    def check_size(self, max_bytes: int) -> None:
        """Refuse a file beyond the limit."""
        _check_size(self.name, len(self.content), max_bytes)

    def text(self, lines_before: int = 0) -> str:
        """Return the content, which may be a later part of its file, without a byte-order mark."""
        try:
            return self.content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = lines_before + error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{self.name}, line {line}: this is not UTF-8 text. Save the file with the "
                "encoding UTF-8 (in Excel, as 'CSV UTF-8')."
            ) from None


def read_file(path: Path, max_bytes: int) -> File:
    """Read a regular file that is within the limit."""
    try:
        if path.is_file():
            _check_size(str(path), path.stat().st_size, max_bytes)
            return File(str(path), path.read_bytes())
        if path.exists():
            raise InputError(f"{path}: this is a folder or a device. Name a file.")
        beside = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    near = closest(path.name, beside)
    fix = f"Did you mean {quoted(near)}?" if near else "Check the path."
    raise InputError(f"{path}: there is no such file. {fix}")


def _check_size(name: str, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(
            f"{name}: the file has {size / 1e6:,.1f} MB, and the limit for its kind is "
            f"{max_bytes / 1e6:,g} MB. Check that it is the right file, or reduce it."
        )
