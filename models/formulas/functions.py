"""The functions of MathML and PEtab, in terms of the few operators that a formula has."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formulas.algebra import apply
from skerry.models.formulas.expression import Apply, Expression, Operator

Function = Callable[..., Expression]


def call(name: str, arguments: Sequence[Expression]) -> Expression:
    """Apply a function that is named as in MathML. `log` takes its base first, as `root` does."""
    if name in _ANY_COUNT and (arguments or name not in ("min", "max", "piecewise")):
        return _ANY_COUNT[name](*arguments)
    if function := {1: _UNARY, 2: _BINARY}.get(len(arguments), {}).get(name):
        return function(*arguments)
    if name in _ANY_COUNT or name in _UNARY or name in _BINARY:
        raise InputError(f"{quoted(name)} cannot take {len(arguments)} arguments. Check its use.")
    raise InputError(f"the function {quoted(name)} is not supported. Write it in other terms.")


def truth(x: Expression) -> Expression:
    """Return 1 where x is not 0, and else 0."""
    return x if _is_truth(x) else _differ(x, 0.0)


def _is_truth(x: Expression) -> bool:
    if not isinstance(x, Apply):
        return x in (0.0, 1.0)
    if x.operator in ("*", "max") or (x.operator == "-" and x.arguments[0] == 1.0):
        return all(map(_is_truth, x.arguments))
    return x.operator in ("<", "<=")


def _of(name: Operator) -> Function:
    return functools.partial(apply, name)


def _folded(function: Function) -> Function:
    """Apply an associative function pairwise, so that many arguments make a shallow tree."""

    def fold(*parts: Expression) -> Expression:
        half = len(parts) // 2
        return function(fold(*parts[:half]), fold(*parts[half:])) if half else parts[0]

    return fold


_add, _sub, _mul, _div, _neg = _of("+"), _of("-"), _of("*"), _of("/"), _of("neg")
_less, _at_most, _floor, _abs = _of("<"), _of("<="), _of("floor"), _of("abs")
_exp, _log, _sin, _cos, _atan = _of("exp"), _of("log"), _of("sin"), _of("cos"), _of("atan")


def _chained(compare: Function) -> Function:
    return lambda *parts: _mul(*itertools.starmap(compare, itertools.pairwise(parts)))


def _differ(a: Expression, b: Expression) -> Expression:
    return apply("max", _less(a, b), _less(b, a))


def _not(x: Expression) -> Expression:
    return _sub(1.0, truth(x))


def _either(a: Expression, b: Expression) -> Expression:
    return apply("max", _mul(a, _not(b)), _mul(b, _not(a)))


def _piecewise(*parts: Expression) -> Expression:
    # MathML leaves the value undefined where no piece applies.
    result = parts[-1] if len(parts) % 2 else math.nan
    for value, condition in reversed(list(zip(parts[::2], parts[1::2], strict=False))):
        result = apply("if", truth(condition), value, result)
    return result


def _sqrt(x: Expression) -> Expression:
    return apply("^", x, 0.5)


def _sign(x: Expression) -> Expression:
    return _sub(_less(0.0, x), _less(x, 0.0))


def _root(degree: Expression, x: Expression) -> Expression:
    if isinstance(degree, float) and degree % 2 == 1:  # an odd root of a negative number is real
        return _mul(_sign(x), apply("^", _abs(x), 1 / degree))
    return apply("^", x, _div(1.0, degree))


def _logarithm(base: Expression, x: Expression) -> Expression:
    if base in (2.0, 10.0):
        return apply("log2" if base == 2.0 else "log10", x)
    return _div(_log(x), _log(base))


def _quotient(a: Expression, b: Expression) -> Expression:
    ratio = _div(a, b)  # rounded towards zero
    return apply("if", _less(ratio, 0.0), _neg(_floor(_neg(ratio))), _floor(ratio))


def _arcsin(x: Expression) -> Expression:
    return _mul(2.0, _atan(_div(x, _add(1.0, _sqrt(_sub(1.0, _mul(x, x)))))))


def _arcsinh(x: Expression) -> Expression:
    # log(x + root) cancels for large negative x, where it equals -log(root - x).
    root = _sqrt(_add(1.0, _mul(x, x)))
    return apply("if", _less(x, -1.0), _neg(_log(_sub(root, x))), _log(_add(x, root)))


def _factorial(x: Expression) -> Expression:
    """Stirling's series for (x + 10)!, which is good to 1e-12, divided by the last ten factors."""
    if isinstance(x, float) and x.is_integer() and 0 <= x <= 170:
        return float(math.factorial(int(x)))
    n = _add(x, 10.0)
    terms = zip((12.0, -360.0, 1260.0, -1680.0), (1.0, 3.0, 5.0, 7.0), strict=True)
    series = (_div(1 / below, apply("^", n, power)) for below, power in terms)
    log = _add(_mul(_add(n, 0.5), _log(n)), _neg(n), math.log(2 * math.pi) / 2, *series)
    return _div(_exp(log), _mul(*(_add(x, float(step)) for step in range(1, 11))))


_DIRECT: Mapping[str, Function] = {
    "sin": _sin,
    "cos": _cos,
    "tan": lambda x: _div(_sin(x), _cos(x)),
    "sinh": lambda x: _mul(0.5, _sub(_exp(x), _exp(_neg(x)))),
    "cosh": lambda x: _mul(0.5, _add(_exp(x), _exp(_neg(x)))),
    "tanh": lambda x: _sub(1.0, _div(2.0, _add(1.0, _exp(_mul(2.0, apply("min", x, 300.0)))))),
}
_INVERSE: Mapping[str, Function] = {
    "sin": _arcsin,
    "cos": lambda x: _sub(math.pi / 2, _arcsin(x)),
    "tan": _atan,
    "sinh": _arcsinh,
    "cosh": lambda x: _log(_add(x, _sqrt(_sub(_mul(x, x), 1.0)))),
    "tanh": lambda x: _mul(0.5, _log(_div(_add(1.0, x), _sub(1.0, x)))),
}
_RECIPROCALS = {"csc": "sin", "sec": "cos", "cot": "tan"}
_RECIPROCALS |= {f"{name}h": f"{other}h" for name, other in _RECIPROCALS.items()}

_UNARY: Mapping[str, Function] = {
    **_DIRECT,
    **{f"arc{name}": function for name, function in _INVERSE.items()},
    **{name: lambda x, f=_DIRECT[of]: _div(1.0, f(x)) for name, of in _RECIPROCALS.items()},
    **{
        f"arc{name}": lambda x, f=_INVERSE[of]: f(_div(1.0, x)) for name, of in _RECIPROCALS.items()
    },
    "minus": _neg,
    "abs": _abs,
    "sign": _sign,
    "floor": _floor,
    "ceiling": lambda x: _neg(_floor(_neg(x))),
    "factorial": _factorial,
    "exp": _exp,
    "ln": _log,
    "log": _of("log10"),
    "log2": _of("log2"),
    "log10": _of("log10"),
    "root": _sqrt,
    "sqrt": _sqrt,
    "not": _not,
}
_BINARY: Mapping[str, Function] = {
    "minus": _sub,
    "divide": _div,
    "power": _of("^"),
    "root": _root,
    "log": _logarithm,
    "quotient": _quotient,
    "rem": lambda a, b: _sub(a, _mul(b, _quotient(a, b))),
    "neq": _differ,
    "implies": lambda a, b: apply("max", _not(a), truth(b)),
}
_ANY_COUNT: Mapping[str, Function] = {
    "plus": _add,
    "times": _mul,
    "min": _folded(_of("min")),
    "max": _folded(_of("max")),
    "piecewise": _piecewise,
    "and": lambda *parts: _mul(*map(truth, parts)),
    "or": lambda *parts: _folded(_of("max"))(*map(truth, parts or (0.0,))),
    "xor": lambda *parts: _folded(_either)(*map(truth, parts or (0.0,))),
    "eq": _chained(lambda a, b: _mul(_at_most(a, b), _at_most(b, a))),
    "lt": _chained(_less),
    "leq": _chained(_at_most),
    "gt": _chained(lambda a, b: _less(b, a)),
    "geq": _chained(lambda a, b: _at_most(b, a)),
}
