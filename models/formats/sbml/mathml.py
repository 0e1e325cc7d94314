"""Turns libsbml's syntax trees into formulas."""

import math
from collections.abc import Mapping
from typing import Any

import libsbml

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formats.sbml.model import rate_of, rate_target
from skerry.models.formulas.algebra import bounded, filled, symbols
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.formulas.functions import call

_CONSTANTS: Mapping[int, Expression] = {
    libsbml.AST_NAME_TIME: TIME,
    libsbml.AST_NAME_AVOGADRO: 6.02214179e23,  # the value that SBML Level 3 fixes
    libsbml.AST_CONSTANT_E: math.e,
    libsbml.AST_CONSTANT_PI: math.pi,
    libsbml.AST_CONSTANT_TRUE: 1.0,
    libsbml.AST_CONSTANT_FALSE: 0.0,
}
_NAMES = {
    code: name.rpartition("_")[2].lower()
    for name, code in vars(libsbml).items()
    if name.startswith(("AST_FUNCTION_", "AST_LOGICAL_", "AST_RELATIONAL_"))
    or name in ("AST_PLUS", "AST_MINUS", "AST_TIMES", "AST_DIVIDE", "AST_POWER")
}
_NUMBERS = (libsbml.AST_INTEGER, libsbml.AST_REAL, libsbml.AST_REAL_E, libsbml.AST_RATIONAL)


class Translator:
    """Translates the mathematics of one model, with its function definitions written out."""

    def __init__(self, definitions: Any) -> None:
        self._definitions = {each.getId(): each for each in definitions}
        self._bodies: dict[str, Expression | None] = {}  # None while it is being translated

    def __call__(self, node: Any) -> Expression:
        return bounded(self._tree(node))

    def _tree(self, node: Any) -> Expression:
        kind = node.getType()
        if kind == libsbml.AST_NAME:
            return str(node.getName())
        if kind in _NUMBERS:
            # libsbml's own product of mantissa and power of ten is not correctly rounded.
            if kind == libsbml.AST_REAL_E and math.isfinite(node.getMantissa()):
                digits, _, power = f"{node.getMantissa()!r}".partition("e")
                return float(f"{digits}e{int(power or 0) + node.getExponent()}")
            return float(node.getValue())
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in (libsbml.AST_UNKNOWN, libsbml.AST_LAMBDA):
            raise InputError("the MathML has an operator that SBML does not allow. Correct it.")
        arguments = [self._tree(child) for child in _children(node, kind)]
        if kind == libsbml.AST_FUNCTION_RATE_OF and len(arguments) == 1:
            return rate_of(arguments[0])
        if kind == libsbml.AST_FUNCTION:
            return self._defined(node.getName(), arguments)
        return call(_NAMES.get(kind) or node.getName(), arguments)

    def _defined(self, name: str, arguments: list[Expression]) -> Expression:
        definition = self._definitions.get(name)
        if definition is None or definition.getBody() is None:
            raise InputError(f"the function {quoted(name)} has no definition. Define it.")
        own = [definition.getArgument(i).getName() for i in range(definition.getNumArguments())]
        if len(own) != len(arguments):
            raise InputError(
                f"the function {quoted(name)} takes {len(own)} arguments, and is given "
                f"{len(arguments)}. Check its use."
            )
        if len(own) == 1 and "wikipedia.org/wiki/Derivative" in definition.getAnnotationString():
            return rate_of(arguments[0])  # as libsbml and COPASI write it before Level 3 Version 2
        if name not in self._bodies:
            self._bodies[name] = None
            self._bodies[name] = self(definition.getBody())
        if (body := self._bodies[name]) is None:
            raise InputError(f"the function {quoted(name)} calls itself. Break the cycle.")
        values = dict(zip(own, arguments, strict=True))
        for symbol in symbols(body):
            if (target := rate_target(symbol)) in own:
                values[symbol] = rate_of(values[str(target)])
        return bounded(filled(body, values))


def _children(node: Any, kind: int) -> list[Any]:
    """Return the arguments. libsbml reads a long sum or product as pairs nested to the left."""
    later: list[Any] = []
    while True:
        children = [node.getChild(i) for i in range(node.getNumChildren())]
        chains = kind in (libsbml.AST_PLUS, libsbml.AST_TIMES)
        if not (chains and children and children[0].getType() == kind):
            return children + later[::-1]
        node = children[0]
        later.extend(children[:0:-1])
