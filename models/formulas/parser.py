"""Parses the text of a formula into a tree."""

import math
import re
from collections.abc import Callable, Mapping

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formulas.expression import TIME, Apply, Expression, Operator
from skerry.models.formulas.functions import call, truth

MAX_CHARACTERS = 100_000
MAX_DEPTH = 60

NAME = r"[^\W\d]\w*"
NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

# A reaction's local parameter is written reaction.name.
_TOKEN = re.compile(rf"({NUMBER})|({NAME}(?:\.{NAME})?)|(\*\*|[<>=!]=|&&|\|\||\S)")
_COMPARISONS = {"<": "lt", "<=": "leq", ">": "gt", ">=": "geq", "==": "eq", "!=": "neq"}
_COMPARISONS |= {"\N{LESS-THAN OR EQUAL TO}": "leq", "\N{GREATER-THAN OR EQUAL TO}": "geq"}
_FUNCTIONS: Mapping[str, Callable[..., Expression]] = {
    "exp": lambda x: Apply("exp", (x,)),
    "log": lambda x: Apply("log", (x,)),
    "log2": lambda x: Apply("log2", (x,)),
    "log10": lambda x: Apply("log10", (x,)),
    "sqrt": lambda x: Apply("^", (x, 0.5)),
    "abs": lambda x: Apply("abs", (x,)),
    "min": lambda a, b: Apply("min", (a, b)),
    "max": lambda a, b: Apply("max", (a, b)),
    "sin": lambda x: Apply("sin", (x,)),
    "cos": lambda x: Apply("cos", (x,)),
    "tanh": lambda x: call("tanh", [x]),
    "tan": lambda x: call("tan", [x]),
    "floor": lambda x: call("floor", [x]),
    "ceil": lambda x: call("ceiling", [x]),
    "piecewise": lambda *parts: call("piecewise", parts),
}
# The signs that come with a formula pasted from a paper.
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}", "--**")


def parse_formula(text: str, key: str) -> Expression:
    """Parse a formula that stands at `key` of the problem file.

    Powers bind tightest and from the right: `-a^2` is `-(a^2)`, `a^b^c` is `a^(b^c)`, and
    `a^-b * c` is `(a^(-b)) * c`. Comparisons bind less than sums, and then `not`, `and` and `or`.
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{key}: the formula has {len(text):,} characters, and the limit is "
            f"{MAX_CHARACTERS:,}. Shorten it."
        )
    return _Parser(text, key).formula()


def measure(expression: Expression, known: Mapping[str, tuple[int, int]]) -> tuple[int, int]:
    """Return a tree's size and depth, where `known` holds those of names that stand for trees."""
    if isinstance(expression, Apply):
        sizes, depths = zip(*[measure(part, known) for part in expression.arguments], strict=True)
        return 1 + sum(sizes), 1 + max(depths)
    return known.get(expression, (1, 0)) if isinstance(expression, str) else (1, 0)


def negated(expression: Expression) -> Expression:
    """Return minus the expression."""
    return 0.0 - expression if isinstance(expression, float) else Apply("neg", (expression,))


def joined(operator: Operator, parts: list[Expression]) -> Expression:
    """Return the sum or the product of one part or more."""
    return parts[0] if len(parts) == 1 else Apply(operator, tuple(parts))


class _Parser:
    """Recursive descent. Chains become flat nodes, so only nesting deepens the tree."""

    def __init__(self, text: str, key: str) -> None:
        self.text = text
        self.key = key
        # (number, name, sign), of which one is not empty; the next token is the last.
        self.tokens: list[tuple[str, str, str]] = _TOKEN.findall(text.translate(_TYPESET))
        self.tokens.append(("", "", ""))
        self.tokens.reverse()
        self.depth = 0

    def formula(self) -> Expression:
        is_long = len(self.tokens) > MAX_DEPTH
        tree = self.either()
        if len(self.tokens) > 1:
            raise self.unexpected("an operator such as *")
        if is_long and measure(tree, {})[1] > MAX_DEPTH:
            raise self.too_deep()
        return tree

    def either(self) -> Expression:
        parts = [self.both()]
        while self.take("||") or self.take_word("or"):
            parts.append(self.both())
        return call("or", parts) if len(parts) > 1 else parts[0]

    def both(self) -> Expression:
        parts = [self.comparison()]
        while self.take("&&") or self.take_word("and"):
            parts.append(self.comparison())
        return call("and", parts) if len(parts) > 1 else parts[0]

    def comparison(self) -> Expression:
        """`a < b < c` says both. A problem may still have a parameter that is called `not`."""
        ahead = self.tokens[-2] if len(self.tokens) > 1 else self.tokens[0]
        is_denied = (ahead[0] or ahead[1] or ahead[2] == "(") and self.take_word("not")
        is_denied = is_denied or self.take("!")
        last, tests = self.sum(), []
        while sign := self.take(*_COMPARISONS):
            tests.append(call(_COMPARISONS[sign], [last, last := self.sum()]))
        tree = call("and", tests) if tests else last
        return call("not", [tree]) if is_denied else tree

    def sum(self) -> Expression:
        terms = [self.product()]
        while sign := self.take("+", "-"):
            term = self.product()
            terms.append(term if sign == "+" else negated(term))
        return joined("+", terms)

    def product(self) -> Expression:
        above, below = [self.signed()], list[Expression]()
        while sign := self.take("*", "/"):
            (above if sign == "*" else below).append(self.signed())
        top = joined("*", above)
        return Apply("/", (top, joined("*", below))) if below else top

    def signed(self) -> Expression:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.too_deep()
        if sign := self.take("+", "-"):
            tree = self.signed() if sign == "+" else negated(self.signed())
        else:
            tree = self.atom()
            if self.take("^", "**"):
                tree = Apply("^", (tree, self.signed()))
        self.depth -= 1
        return tree

    def atom(self) -> Expression:
        if self.take("("):
            return self.bracketed()
        number, name, _ = self.tokens[-1]
        if not (number or name):
            raise self.unexpected("a number, a name or '('")
        self.tokens.pop()
        if number:
            if math.isinf(value := float(number)):
                raise self.error(f"{quoted(number)} is too large a number. Rescale it")
            return value
        return self.call(name) if self.take("(") else name

    def call(self, name: str) -> Expression:
        if name == "time" and self.take(")"):
            return TIME
        if name not in _FUNCTIONS:
            raise self.error(
                f"{quoted(name)} is not a function. Use {', '.join(_FUNCTIONS)} or a power, and "
                "write * for a product"
            )
        if name == "piecewise":
            return self.piecewise()
        arguments = []
        # With more than two arguments, a decimal comma would pass unnoticed in max(X, 0,5).
        if name in ("min", "max"):
            arguments.append(self.sum())
            if not self.take(","):
                raise self.unexpected(f"a comma and a second argument of {name}")
        return _FUNCTIONS[name](*arguments, self.bracketed())

    def piecewise(self) -> Expression:
        parts = [self.either()]
        while self.take(","):
            parts.append(self.either())
        if not self.take(")"):
            raise self.unexpected("an operator, a comma or ')'")
        first = parts[0]
        is_swapped = (
            isinstance(first, Apply) and truth(first) == first and parts[1:2] in ([0.0], [1.0])
        )
        if (
            is_swapped
            or len(parts) < 3
            or not len(parts) % 2
            or any(truth(c) != c for c in parts[1::2])
        ):
            raise self.error(
                "piecewise takes a value and the condition under which it holds, any more such "
                "pairs, and the value otherwise, as in piecewise(1, V > 2, 0)"
            )
        return _FUNCTIONS["piecewise"](*parts)

    def bracketed(self) -> Expression:
        tree = self.either()
        if not self.take(")"):
            raise self.unexpected("an operator or ')'")
        return tree

    def take(self, *signs: str) -> str:
        return self.tokens.pop()[2] if self.tokens[-1][2] in signs else ""

    def take_word(self, word: str) -> str:
        return self.tokens.pop()[1] if self.tokens[-1][1] == word else ""

    def unexpected(self, wanted: str) -> InputError:
        token = "".join(self.tokens[-1])
        if token == ",":
            return self.error(
                "there is a stray comma. Write decimals with a point, as in 0.5, and give min "
                "and max two arguments"
            )
        if token == "=":
            return self.error("there is a stray '='. Give the right side alone, or compare with ==")
        found = f"{quoted(token)} stands" if token else "the formula ends"
        return self.error(f"{found} where {wanted} is needed")

    def too_deep(self) -> InputError:
        return self.error(f"operations are nested more than {MAX_DEPTH} deep. Flatten them")

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.key}: in {quoted(self.text)}, {cause}.")
