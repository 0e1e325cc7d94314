"""Parses the formulas in PEtab's tables, with the petab library's grammar."""

import functools
import importlib.util
import math
import re
from pathlib import Path
from typing import Any

import antlr4
from antlr4.error.ErrorListener import ErrorListener

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formulas.algebra import apply, bounded
from skerry.models.formulas.expression import Expression
from skerry.models.formulas.functions import call
from skerry.models.formulas.parser import MAX_CHARACTERS, NUMBER

ID = r"[A-Za-z_][A-Za-z0-9_]*"

_SIGNS = {
    "*": "times", "/": "divide", "^": "power", "&&": "and", "||": "or", "!": "not", "+": "plus",
    "-": "minus", "==": "eq", "!=": "neq", "<": "lt", "<=": "leq", ">": "gt", ">=": "geq",
}  # fmt: skip
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf}
_ATOM = re.compile(rf"([-+]?{NUMBER})|{ID}")


def parse(text: str) -> Expression:
    """Return a formula's tree. Nothing in it is run, and `**` is a power as in PEtab 1."""
    if atom := _ATOM.fullmatch(text):
        return float(text) if atom[1] else _WORDS.get(text, text)
    try:
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"there are more than {MAX_CHARACTERS:,} characters. Shorten it.")
        lexer = _generated("PetabMathExprLexer")(antlr4.InputStream(text.replace("**", "^")))
        parser = _generated("PetabMathExprParser")(antlr4.CommonTokenStream(lexer))
        for each in (lexer, parser):
            each.removeErrorListeners()
            each.addErrorListener(_Refusal())
        return bounded(_tree(parser.petabExpression().getChild(0)))
    except RecursionError:
        raise InputError(f"{quoted(text)} is nested too deeply. Simplify it.") from None
    except InputError as error:
        raise InputError(f"in {quoted(text)}, {error}") from None


@functools.cache
def _generated(name: str) -> Any:
    """Load a class of petab's parser by its path.

    An import would load the rest of petab, with pandas and SymPy, which takes seconds.
    """
    package: Any = importlib.util.find_spec("petab")
    path = Path(package.origin).parent / "v1" / "math" / "_generated" / f"{name}.py"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)


class _Refusal(ErrorListener):  # type: ignore[misc]
    def syntaxError(self, recognizer: Any, token: Any, line: int, column: int, *more: Any) -> None:
        raise InputError(f"there is a syntax error at character {column + 1}. Correct it.")


def _tree(node: Any) -> Expression:
    kind, parts = type(node).__name__, node.children
    if kind == "AddExprContext":
        terms = []  # a long sum is nested to the left, deeper than Python's stack
        while type(node).__name__ == kind:
            node, sign, term = node.children
            terms.append(call(_SIGNS[sign.getText()], [_tree(term)]))
        return apply("+", _tree(node), *terms[::-1])
    if kind == "ParenExprContext":
        return _tree(parts[1])
    if kind == "FunctionCall_Context":
        name, _, listed, _ = parts[0].children
        return _function(name.getText(), [_tree(each) for each in listed.children[::2]])
    if len(parts) == 1:
        text = node.getText()
        return _WORDS.get(text, text) if text[0].isalpha() or text[0] == "_" else float(text)
    return call(_SIGNS[parts[-2].getText()], [_tree(each) for each in parts[:-2] + parts[-1:]])


def _function(name: str, arguments: list[Expression]) -> Expression:
    if name == "log":  # natural, unless a base comes last
        return call("ln" if len(arguments) == 1 else "log", arguments[::-1])
    if name == "piecewise" and len(arguments) % 2 == 0:
        raise InputError("piecewise lacks the value for when no condition holds. Add it last.")
    return call("power" if name == "pow" else name, arguments)
