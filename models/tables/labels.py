"""What the headers and labels of a data table suggest about the rows that they describe."""

import re
from collections.abc import Collection
from enum import Enum, auto

from skerry.models.tables.headers import fold


class Kind(Enum):
    """What a column holds, as far as its header says."""

    REMARK = auto()  # whatever it holds, it sets no rows apart
    REPLICATE = auto()
    ROW_ID = auto()
    TIME_UNIT = auto()
    UNIT = auto()
    FLAG = auto()
    CONDITION = auto()
    UNKNOWN = auto()


_ID = r"(id|name|no|nr|num|number)?"
_REPLICATES = r"rep|repl|replicate|replikat|repeat|repetition|trial|run|batch|plate|file"
# Folded headers. The first that fits decides.
_KINDS = {
    Kind.REMARK: r"(notes?|comments?|remarks?|kommentar|bemerkung(en)?|anmerkung(en)?"
    r"|commentaires?|remarques?|notas?|comentarios?|operator|analyst|experimenter|technician|author"
    r"|initials|user|date|datum|datetime|timestamp|citation|doi"
    rf"|well|barcode|n|nobs|nreps?|nreplicates|sem?|stderr|cv|variance){_ID}",
    Kind.REPLICATE: rf"(bio(logical)?|tech(nical)?)?({_REPLICATES}){_ID}",
    Kind.ROW_ID: rf"(|index|unnamed:0|indexlevel0|row|record|sample|tube|vial|measurement){_ID}",
    Kind.TIME_UNIT: r"t(ime)?units?|units?(of)?time|zeiteinheit",
    Kind.UNIT: r"(value|measurement|result|observable)?(units?|uom|einheit|unité|unidad)",
    Kind.FLAG: r"(is)?(exclu\w*|inclu\w*|omit\w*|outliers?|flag\w*|(in)?valid|use|used|keep|skip"
    r"|ignored?|discard\w*|reject\w*|drop\w*|mask\w*|bad|ok|qc\w*|quality|status|cens\w*|b(lo?q|dl)"
    r"|mdv|evid)",
    Kind.CONDITION: r".*(strain|genotype|mutant|cellline|celltype|treatment|condition|dose|drug"
    rf"|inhibitor|stimul\w+|medium|temperature|tissue|subject|patient|donor|group){_ID}|amt|ph|temp",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}


def without_unit(header: str) -> str:
    return re.sub(r"[(\[].*", "", header)


def kind_of(header: str) -> Kind:
    bare = re.sub(r"[.#?-]", "", fold(without_unit(header) or header))
    return next((kind for kind, each in _PATTERNS.items() if each.fullmatch(bare)), Kind.UNKNOWN)


def name_replicates(labels: Collection[str]) -> bool:
    """Say whether labels with no header to explain them only count, as `Rep 1` and `Rep 2` do."""
    folded = sorted(set(map(fold, labels)))
    if len(folded) < len(labels):
        return False
    if all(re.fullmatch(r"(rep(licate)?)?([a-z]|[ivx]+)", label) for label in folded):
        return True
    if len({re.sub(r"\d+", "", label) for label in folded}) > 1:
        return False
    if re.search(rf"({_REPLICATES}|day)[#.-]?\d|\d{{4}}-?\d\d-?\d\d", folded[0]):
        return True
    numbers = sorted(int("".join(re.findall(r"\d", label))[-18:] or 0) for label in folded)
    return numbers == list(range(max(numbers[0], 1), numbers[-1] + 1))
