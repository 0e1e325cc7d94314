"""The named users of a service, and whose each token is."""

import hashlib
import secrets
import threading
from typing import Literal

from pydantic import BaseModel

from skerry.cluster.storage.store import RunStore
from skerry.runs.stored import encoded, read_record
from skerry.service.protocol import User, check_user

USERS = "users.json"


class Forbidden(Exception):
    """The token is good, but not for this."""


class UserFile(BaseModel):
    format: Literal[1]
    digests: dict[str, str]  # of each user's token, which is stored nowhere


class Users:
    """Any thread may call it."""

    def __init__(self, store: RunStore, administrators_token: str) -> None:
        self._store = store
        self._administrator = _digest(administrators_token)
        self._changing = threading.Lock()
        self._adopt(read_record(store, USERS, UserFile).digests if store.exists(USERS) else {})

    def holder(self, token: str) -> User:
        """Raises `KeyError` for a token that nobody holds."""
        return self._holders[_digest(token)]

    def names(self) -> list[str]:
        return sorted(self._digests)

    def issue(self, name: str) -> str:
        """Return a new token for a user, who may be new. Any earlier one stops working."""
        token = secrets.token_hex(32)
        with self._changing:
            self._save(self._digests | {check_user(name): _digest(token)})
        return token

    def remove(self, name: str) -> None:
        """End a user's token. The runs stay, under the same name."""
        with self._changing:
            self._save({each: kept for each, kept in self._digests.items() if each != name})

    def _save(self, digests: dict[str, str]) -> None:
        self._store.write(USERS, encoded(UserFile(format=1, digests=digests)))
        self._adopt(digests)

    def _adopt(self, digests: dict[str, str]) -> None:
        self._digests = digests
        named: dict[str, User] = {digest: name for name, digest in digests.items()}
        self._holders = named | {self._administrator: None}


def _digest(token: str) -> str:
    """Only digests are compared, so the time that takes reveals nothing of a token."""
    return hashlib.sha256(token.encode()).hexdigest()
