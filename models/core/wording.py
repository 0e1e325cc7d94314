"""How messages quote what the user wrote, and suggest what was meant."""

import difflib
import itertools
from collections.abc import Collection

_LISTED = 8
_QUOTED = 60
_COMPARED = 20_000


def quoted(text: object) -> str:
    """Return the text in quotes on one line, with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= _QUOTED else text[: _QUOTED - 3] + "...")


def listed(items: Collection[str], most: int = _LISTED) -> str:
    """Return the first few items, quoted."""
    shown = ", ".join(quoted(item) for item in itertools.islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def closest(word: str, choices: Collection[str], cutoff: float = 0.6) -> str | None:
    """Return the choice of which the word is most likely a slip, if any is near."""
    folded = {choice.casefold(): choice for choice in itertools.islice(choices, _COMPARED)}
    near = difflib.get_close_matches(word[:100].casefold(), folded, n=1, cutoff=cutoff)
    return folded[near[0]] if near else None


def suggestion(word: str, choices: Collection[str]) -> str:
    """Return a sentence, with a space before it, that offers the nearest choice or lists them."""
    if near := closest(word, choices):
        return f" Did you mean {quoted(near)}?"
    return f" The choices are {listed(choices)}." if choices else ""
