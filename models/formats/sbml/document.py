"""Has libsbml parse the text of a model, and refuses what is not valid SBML."""

import re
from collections.abc import Container
from typing import Any
from xml.parsers import expat

import libsbml

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formulas.parser import NUMBER

MAX_NESTING = 300
MAX_SIBLINGS = 10_000

# The first never change what a model's equations mean, and the second do, whatever a file claims.
_HARMLESS = ("layout", "render", "groups")
_MEANINGFUL = ("core", "comp", "multi", "qual", "spatial", "arrays", "dyn")
_PACKAGE = re.compile(r"http://www\.sbml\.org/sbml/level3/version\d+/(\w+)")


def parse_sbml(text: str) -> Any:
    """Return libsbml's document, which has a model."""
    optional = _screen(text)
    # libsbml takes only a declaration in the form that it writes itself.
    body = re.sub(r"^<\?xml\s[^>]*>", "", text)
    document = libsbml.readSBMLFromString(f'<?xml version="1.0" encoding="UTF-8"?>{body}')
    if fault := first_fault(document, optional, "this is not valid SBML. "):
        raise InputError(fault)
    if document.getModel() is None:
        raise InputError("there is no model in it. Give an SBML file with a <model>.")
    return document


def first_fault(document: Any, optional: Container[str] = (), prefix: str = "") -> str | None:
    """Return the first error that libsbml has logged, outside the optional packages."""
    for error in map(document.getError, range(document.getNumErrors())):
        if error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR and error.getPackage() not in optional:
            # The rule comes first, and what breaks it last.
            cause = error.getMessage().strip().splitlines()[-1].strip()
            if cause.startswith("Reference:"):
                cause = error.getShortMessage()
            return f"line {error.getLine()}: {prefix}{cause}"
    return None


def _screen(text: str) -> set[str]:
    """Refuse required packages, and XML on which libsbml would misread or overflow its stack.

    Return the packages that can be passed over.
    """
    optional = set(_HARMLESS)
    counts = [0]  # of the children of each open element
    digits: list[str] = []  # the text of the open <cn>
    is_whole = False

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal is_whole
        if name.endswith("/MathML cn"):
            is_whole = attributes.get("type") in ("integer", "rational")
            parser.CharacterDataHandler = digits.append
        elif name.endswith("/MathML sep"):
            digits.append(" ")
        counts[-1] += 1
        if len(counts) > MAX_NESTING or (counts[-1] > MAX_SIBLINGS and "/MathML " in name):
            raise InputError(
                f"line {parser.CurrentLineNumber}: elements are nested more than {MAX_NESTING} "
                f"deep, or an operation has more than {MAX_SIBLINGS:,} arguments. Simplify it."
            )
        counts.append(0)
        for key, value in attributes.items() if len(counts) == 2 else ():
            package = _PACKAGE.match(key) if key.endswith(" required") else None
            if package and value.strip() in ("false", "0") and package[1] not in _MEANINGFUL:
                optional.add(package[1])
        if (package := _PACKAGE.match(name)) and package[1] not in ("core", "comp", *optional):
            raise InputError(
                f"line {parser.CurrentLineNumber}: the SBML package {quoted(package[1])} is not "
                "supported. Export the model as core SBML."
            )

    def end(name: str) -> None:
        counts.pop()
        if name.endswith("/MathML cn"):
            number, written = "[0-9]+" if is_whole else NUMBER, "".join(digits).strip()
            if not re.fullmatch(rf"[-+]?{number}(\s+[-+]?[0-9]+)?", written):
                raise InputError(
                    f"line {parser.CurrentLineNumber}: {quoted(written)} is not a number of the "
                    "type that its <cn> states. Write decimals with a point, in a plain <cn>."
                )
            parser.CharacterDataHandler = None
            digits.clear()

    def doctype(*declared: object) -> None:
        raise InputError("SBML has no <!DOCTYPE>. Remove it.")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, doctype
    parser.EndElementHandler = end
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(f"this is not XML ({error}). Give the model as SBML.") from None
    return optional
