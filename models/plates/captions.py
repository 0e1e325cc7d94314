"""Reads, from the rows above a grid, which plate it is and what it holds."""

import re
from dataclasses import dataclass

from skerry.models.plates.grids import Grid, Rows
from skerry.models.tables.headers import fold

_KEYS = {
    "barcode": r"(plate\s*)?bar\s?code|plate[\s_-]*id(\s*\(.*\))?|id1",
    "name": r"plate([\s_]*(number|name|no\.?|#))?",
    "label": r"label",
    "cycle": r"cycle( nr\.?)?|time \[s\]",
}
_NUMBERED = re.compile(r"(?i)\bplate[\s_#-]*(?:[a-z]{0,3}\d[\w-]*|[a-z](?![\w.]))")
_PLATE_TYPE = re.compile(r"(?i)(?<![\d.])(96|384|1536)[\s_-]*[a-z]{2}|\.pdfx|^n/?a$|^id\d:")
_RESULTS = re.compile(r"(?i)(calculated )?results? for\b|calculated results|raw data\b")
_NO_TITLE = re.compile(
    r"(?i)\W*|~end|rows?(\W+col\w*)?|wells?|unnamed: 0|(temp|date|(start |end )?time)(erature)?\b.*"
)
_NEAR = 3  # rows, between a title and its grid


@dataclass(frozen=True)
class Caption:
    barcode: str = ""
    name: str = ""  # of the plate
    title: str = ""  # of what the grid holds, or of its plate

    @property
    def names_plate(self) -> bool:
        return bool(self.barcode or self.name)


def caption_of(grid: Grid, above: Rows) -> Caption:
    """`above` holds the rows since the grid before. Of two values for one key, the later counts."""
    found, title = dict.fromkeys(_KEYS, ""), ""
    for place, row in enumerate(above):
        # A row of headers has its values below, and any other to the right of each key.
        heads = {"repeat", "label"} & set(map(fold, row[1:])) and place + 1 < len(above)
        for column, cell in enumerate(row):
            beside = above[place + 1][column : column + 1] if heads else row[column + 1 :]
            key, _, inline = (
                part.strip() for part in re.sub("=", ":", cell, count=1).partition(":")
            )
            for kind in (kind for kind, keys in _KEYS.items() if re.fullmatch(keys, key, re.I)):
                value = (inline or next((x for x in beside if x and x != cell), "")).strip('="')
                if value and not _PLATE_TYPE.search(value) and not (heads and kind == "label"):
                    found[kind] = value
        texts = list(dict.fromkeys(filter(None, row)))
        if texts and _RESULTS.match(texts[0]):
            found["label"] = texts[0]
        elif len(texts) in (1, 2) and not _has_key(texts[0]):
            for text in texts:
                found["name"], rest = split_plate(text, found["name"])
                is_near = len(above) - place <= _NEAR and (len(texts) == 1 or rest != texts[0])
                if is_near and not _NO_TITLE.fullmatch(rest):
                    title = rest
    found["name"], corner = split_plate(grid.corner, found["name"])
    corner = "" if _NO_TITLE.fullmatch(corner) or _has_key(corner) else corner
    cycle = found["cycle"] and f"cycle {found['cycle']}"
    title = " ".join(filter(None, [grid.margin or found["label"] or corner or title, cycle]))
    return Caption(found["barcode"], found["name"], title)


def split_plate(text: str, otherwise: str = "") -> tuple[str, str]:
    """Split a text such as "Plate 2: doses" into the plate and the rest."""
    if not (plate := _NUMBERED.search(text)) or _PLATE_TYPE.search(text):
        return otherwise, text
    return plate[0], f"{text[: plate.start()]} {text[plate.end() :]}".strip(" :,-_\u2013")


def plate_key(name: str) -> str:
    """Return what Plate 1, plate_01, P1 and 1 have in common."""
    return re.sub(r"^(plate[#-]?|p-?(?=\d))?0*(?=.)", "", fold(name))


def _has_key(text: str) -> bool:
    return any(re.fullmatch(rf"({keys})\s*([:=].*)?", text, re.I) for keys in _KEYS.values())
