"""Write a service's archive into a new folder, trusting none of its names."""

import re
import zipfile
from contextlib import suppress
from typing import IO

from skerry.client.connection import ServiceError
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError

_NAME = re.compile(r"\w[\w. -]*(/\w[\w. -]*)*")  # so no part is empty, hidden or ".."


def check_vacant(store: RunStore) -> None:
    if not store.is_empty():
        raise InputError(f"{store.location} is not empty. Choose a new or empty folder.")


def unpack(file: IO[bytes], store: RunStore) -> None:
    """Write every entry as a plain file, or else none."""
    try:
        with zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            # The service compresses nothing, so no entry can be larger than what was sent.
            is_plain = all(each.compress_type == zipfile.ZIP_STORED for each in archive.infolist())
            if not (
                is_plain and len(set(names)) == len(names) and all(map(_NAME.fullmatch, names))
            ):
                raise zipfile.BadZipFile("it holds what a run folder does not")
            with store.lock():
                check_vacant(store)
                try:
                    for name in names:
                        store.write(name, archive.read(name))
                except BaseException:
                    for name in names:
                        with suppress(OSError):
                            store.delete(name)
                    raise
    except zipfile.BadZipFile as error:
        raise ServiceError(f"The service's archive was refused: {error}.") from None
