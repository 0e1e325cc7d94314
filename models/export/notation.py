"""Writes formulas as MathML for SBML, and as text for PEtab. Their names are identifiers."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

from skerry.models.formulas.expression import TIME, Apply, Expression
from skerry.models.formulas.operators import OPERATORS

_CLOCK = {"encoding": "text", "definitionURL": "http://www.sbml.org/sbml/symbols/time"}


def mathml(tree: Expression) -> Element:
    """Return a `math` element."""
    math = Element("math", xmlns="http://www.w3.org/1998/Math/MathML")
    _append(math, tree)
    return math


def _append(parent: Element, tree: Expression) -> None:
    if isinstance(tree, Apply):
        apply = SubElement(parent, "apply")
        SubElement(apply, tag := OPERATORS[tree.operator].mathml)
        if tag == "log":
            _append(SubElement(apply, "logbase"), float(tree.operator.removeprefix("log")))
        for argument in tree.arguments:
            _append(apply, argument)
    elif tree == TIME:
        SubElement(parent, "csymbol", _CLOCK).text = "time"
    elif isinstance(tree, str):
        SubElement(parent, "ci").text = tree
    else:  # a real number of MathML has no exponent
        SubElement(parent, "cn").text = np.format_float_positional(tree, trim="-")


def infix(tree: Expression) -> str:
    """Return the formula as text, with brackets wherever parsers could differ."""
    if not isinstance(tree, Apply):
        return "time" if tree == TIME else tree if isinstance(tree, str) else repr(float(tree))
    if not OPERATORS[tree.operator].binding:
        return f"{tree.operator}({', '.join(map(infix, tree.arguments))})"
    strength = 3 if tree.operator == "neg" else _binding(tree)
    parts = [f"({infix(a)})" if _binding(a) <= strength else infix(a) for a in tree.arguments]
    return f"-{parts[0]}" if tree.operator == "neg" else f" {tree.operator} ".join(parts)


def _binding(tree: Expression) -> int:
    if isinstance(tree, Apply):
        return OPERATORS[tree.operator].binding or 4
    return 1 if infix(tree).startswith("-") else 4
