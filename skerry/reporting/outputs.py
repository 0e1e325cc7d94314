"""Writes a report's files, and replaces only those that a report wrote and nobody has changed.

Each carries a digest of the rest of itself, as a comment that its viewers pass over.
"""

import hashlib
import os
import zlib
from collections.abc import Mapping
from itertools import count

from skerry.cluster.storage.store import RunStore
from skerry.console.terminal import warn
from skerry.models.core.errors import InputError

REPORT = "report.html"
_LABEL = b"skerry sha256 "
_BEFORE = {"pdf": b"startxref", "svg": b"</svg>", "html": b"</html>", "png": b"\0\0\0\0IEND"}


def write_outputs(target: RunStore, files: Mapping[str, bytes | None], is_run: bool) -> None:
    """None stands for a figure that the run lacks, so that one of an earlier result goes.

    A file of the user's that is in the way stops it all, unless the folder is the run's own.
    There the page is replaced, and a figure is given another name.
    """
    theirs = [name for name in files if target.exists(name) and not _is_ours(target, name)]
    if not is_run and (taken := [name for name in theirs if files[name] is not None]):
        raise InputError(
            f"{os.path.join(target.location, taken[0])} is not as `skerry report` wrote it, so it "
            "will not be replaced. Move it away, or give --out another folder."
        )
    for name, content in files.items():
        if content is not None:
            if name in theirs and name != REPORT:
                _set_aside(target, name)
            target.write(name, _sealed(content, _form(name)))
        elif name not in theirs:
            target.delete(name)


def _set_aside(target: RunStore, name: str) -> None:
    stem, suffix = os.path.splitext(name)
    names = (f"{stem}.kept-{number}{suffix}" for number in count(1))
    free = next(each for each in names if not target.exists(each))
    target.write(free, target.read(name))
    warn(f"{name} was not as `skerry report` writes it, and has been kept as {free}.")


def _form(name: str) -> str:
    return name.rpartition(".")[2]


def _sealed(content: bytes, form: str) -> bytes:
    place = content.rindex(_BEFORE[form])
    return content[:place] + _seal(content, form) + content[place:]


def _is_ours(target: RunStore, name: str) -> bool:
    content, form = target.read(name), _form(name)
    end = content.rfind(_BEFORE[form])
    start = end - len(_seal(b"", form))
    return start >= 0 and content[start:end] == _seal(content[:start] + content[end:], form)


def _seal(content: bytes, form: str) -> bytes:
    text = _LABEL + hashlib.sha256(content).hexdigest().encode()
    if form == "png":
        chunk = b"tEXtComment\0" + text
        return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return b"% " + text + b"\n" if form == "pdf" else b"<!-- " + text + b" -->\n"
