"""Which skerry this is: its release, and a digest of its source.

Two installations with the same `VERSION` have the same code, wherever and however they were
installed. The digest is taken on import, so it describes the code that a process started with.
"""

import hashlib
import os
from pathlib import Path

RELEASE = "0.2.0"


def _digest(package: Path) -> str:
    names = [
        os.path.relpath(os.path.join(folder, name), package)
        for folder, _, files in os.walk(package, followlinks=True)  # a checkout has links
        for name in files
        if name.endswith(".py") and name.removesuffix(".py").isidentifier()
        if "__init__.py" in files  # editors leave copies in folders and names that are no modules
    ]
    digest = hashlib.sha256()
    for name in sorted(names):
        source = (package / name).read_bytes().replace(b"\r\n", b"\n")
        digest.update(f"{name} {len(source)}\n".encode() + source)
    return digest.hexdigest()[:12]


VERSION = __version__ = f"{RELEASE}+{_digest(Path(__file__).parents[1])}"
