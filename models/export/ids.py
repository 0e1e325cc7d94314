"""Gives users' names identifiers that SBML, PEtab and the tools that read them all accept."""

import keyword
import re
import unicodedata
from collections.abc import Iterable

# Words that a formula parser or a table reader takes for something else, in any letter case.
_RESERVED = re.compile(
    r"(?i)time|inf|infinity|nan|notanumber|na|null|none|true|false|pi|avogadro|exponentiale"
    r"|exp|ln|log|log2|log10|sqrt|abs|sign|pow|min|max|piecewise|(arc)?(sin|cos|tan|sec|csc|cot)h?"
)
_PLACEHOLDER = re.compile(r"(noise|observable)Parameter\d")


class Ids:
    """One namespace. A name that is a good identifier stays as it is, for its first claimant."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names: dict[str, str] = {}  # what each identifier stands for
        self._wanted = {name for name in names if _spelt(name) == name}

    def new(self, name: str, role: str) -> str:
        """Return an unused identifier. `role` tells it from another thing of the same name."""
        stem = found = _spelt(name)
        tries = 0
        while found in self.names or (found in self._wanted and found != name):
            tries += 1
            found = f"{stem}_{role}{tries if tries > 1 else ''}"
        self.names[found] = name
        return found


def _spelt(name: str) -> str:
    if not name.isascii():
        name = "".join(map(_latin, unicodedata.normalize("NFKD", name)))
    name = re.sub(r"\W+", "_", name.removesuffix("]"), flags=re.ASCII)
    if not re.match("[A-Za-z_]", name) or _PLACEHOLDER.match(name):
        name = f"x{name}"
    return f"{name}_" if _RESERVED.fullmatch(name) or keyword.iskeyword(name) else name


def _latin(character: str) -> str:
    """Drop an accent, and spell out a Greek letter."""
    if greek := re.match(r"GREEK (\w+) LETTER (\w+)$", unicodedata.name(character, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    return "" if unicodedata.combining(character) else character
