"""Writes formulas as MathML for SBML, and as text for PEtab. Their names are identifiers."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

from skerry.models.core.errors import InputError
from skerry.models.formulas.expression import TIME, Apply, Expression
from skerry.models.formulas.functions import truth
from skerry.models.formulas.operators import OPERATORS

_RELATIONS = {"lt": "<", "leq": "<=", "neq": "!="}
_CLOCK = {"encoding": "text", "definitionURL": "http://www.sbml.org/sbml/symbols/time"}


def mathml(tree: Expression, is_condition: bool = False) -> Element:
    """Return a `math` element, whose value is a number unless it is to be a condition."""
    math = Element("math", xmlns="http://www.w3.org/1998/Math/MathML")
    (_append_condition if is_condition else _append)(math, tree)
    return math


def _logic(tree: Expression) -> tuple[str, tuple[Expression, ...]]:
    """Return the operator that says whether a formula is not 0, and its arguments."""
    if isinstance(tree, Apply) and truth(tree) == tree:
        if tree.operator == "-":
            return "not", tree.arguments[1:]
        return {"*": "and", "max": "or", "<": "lt", "<=": "leq"}[tree.operator], tree.arguments
    return "neq", (tree, 0.0)


def _choice(tree: Apply) -> tuple[Expression, ...]:
    """Return the condition and the two values of an `if` or a comparison, and else nothing."""
    if tree.operator in ("<", "<="):
        return tree, 1.0, 0.0
    return tree.arguments if tree.operator == "if" else ()


def _append_condition(parent: Element, tree: Expression) -> None:
    name, arguments = _logic(tree)
    apply = SubElement(parent, "apply")
    SubElement(apply, name)
    for argument in arguments:
        (_append if name in _RELATIONS else _append_condition)(apply, argument)


def _append(parent: Element, tree: Expression) -> None:
    if isinstance(tree, Apply) and (choice := _choice(tree)):
        piecewise = SubElement(parent, "piecewise")
        _append(piece := SubElement(piecewise, "piece"), choice[1])
        _append_condition(piece, choice[0])
        _append(SubElement(piecewise, "otherwise"), choice[2])
    elif isinstance(tree, Apply):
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
    elif not np.isfinite(tree):
        if tree < 0:
            _append(parent, Apply("neg", (-tree,)))
        else:
            SubElement(parent, "infinity" if tree > 0 else "notanumber")
    else:  # a real number of MathML has no exponent
        SubElement(parent, "cn").text = np.format_float_positional(tree, trim="-")


def infix(tree: Expression) -> str:
    """Return the formula as text, with brackets wherever parsers could differ."""
    if not isinstance(tree, Apply):
        return "time" if tree == TIME else tree if isinstance(tree, str) else repr(float(tree))
    if choice := _choice(tree):
        return f"piecewise({infix(choice[1])}, {_infix_condition(choice[0])}, {infix(choice[2])})"
    if tree.operator == "floor":
        raise InputError("PEtab's tables have no floor or ceil. Export the model to an .xml file.")
    if not OPERATORS[tree.operator].binding:
        return f"{tree.operator.replace('atan', 'arctan')}({', '.join(map(infix, tree.arguments))})"
    strength = 3 if tree.operator == "neg" else _binding(tree)
    parts = [f"({infix(a)})" if _binding(a) <= strength else infix(a) for a in tree.arguments]
    return f"-{parts[0]}" if tree.operator == "neg" else f" {tree.operator} ".join(parts)


def _infix_condition(tree: Expression) -> str:
    name, arguments = _logic(tree)
    if name in _RELATIONS:
        return f" {_RELATIONS[name]} ".join(f"({infix(each)})" for each in arguments)
    parts = [f"({_infix_condition(each)})" for each in arguments]
    return f"!{parts[0]}" if name == "not" else (" && " if name == "and" else " || ").join(parts)


def _binding(tree: Expression) -> int:
    if isinstance(tree, Apply):
        return OPERATORS[tree.operator].binding or 4
    return 1 if infix(tree).startswith("-") else 4
