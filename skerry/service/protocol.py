"""What the service and its clients agree on."""

import os
import re
from datetime import datetime
from ipaddress import ip_address
from reprlib import repr as brief
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from skerry.models.core.errors import InputError

API = 1  # raised when an older client could no longer use the service
TOKEN_VARIABLE = "SKERRY_TOKEN"
ID = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")  # lower case, as some file systems ignore case

State = Literal["queued", "running", "finished", "failed", "cancelled"]
User = str | None  # a name, or None for the administrator


class RunStatus(BaseModel):
    """How far a run has come. What does not apply to its kind, or not yet, is null."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    kind: str
    user: User = Field(None, description="Who submitted it; null for the administrator.")
    state: State
    queue_position: int | None = Field(None, description="Of a queued run; 1 is the next.")
    queue_reason: str | None = Field(None, description="What a queued run waits for.")
    submitted: datetime
    ended: datetime | None = None
    error: str | None = Field(None, description="Why it failed, or why it is queued again.")
    cpus: int = Field(0, description="Its share of the service's CPUs.")
    workers: int = Field(0, description="Ray actors at work; 0 while it runs in one process.")
    epoch: int | None = None
    checkpoint_epoch: int | None = None
    cost: float | None = None
    evaluations: int | None = None
    seconds: float | None = None
    stop_reason: str | None = None
    curves: int | None = None
    fitted: int | None = Field(None, description="Of a screen's curves.")
    tasks: int | None = None
    tasks_done: int | None = Field(None, description="Of the refits, or the blocks of draws.")

    @property
    def has_ended(self) -> bool:
        return self.state not in ("queued", "running")


class Epoch(BaseModel):
    """A run's totals once every island had finished an epoch."""

    epoch: int
    cost: float | None
    evaluations: int
    seconds: float


class ServiceInfo(BaseModel):
    """The service's version and limits."""

    api: int
    version: str
    cpus: int = Field(description="That runs share; 0 while the Ray cluster cannot be reached.")
    max_running: int
    max_queued: int
    max_upload_bytes: int


class Account(BaseModel):
    """A user's new token. The service cannot show it again."""

    name: str
    token: str


def check_id(text: str, what: str = "a run's id") -> str:
    if not (isinstance(text, str) and ID.fullmatch(text)):
        raise InputError(
            f"{brief(text)} is not {what}. That has up to 64 lower-case letters, digits, dots, "
            "hyphens and underscores, and starts with a letter or a digit."
        )
    return text


def check_user(text: str) -> str:
    return check_id(text, "a user's name")


def check_token(text: str, source: str) -> str:
    """Return a token that a header can carry. No message repeats it."""
    if not re.fullmatch(r"[!-~]+", text := text.strip()):
        raise InputError(f"{source} is not a token. Use ASCII characters, and no spaces.")
    return text


def token_from_environment() -> str | None:
    text = os.environ.get(TOKEN_VARIABLE)
    return check_token(text, TOKEN_VARIABLE) if text else None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def too_large(limit: int) -> str:
    return (
        f"The upload is over this service's limit of {limit / 1e6:,g} MB. Send less, or have the "
        "service started with a higher --max-upload-mb."
    )
