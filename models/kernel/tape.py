"""Evaluates formulas from a tape of operations, which is data, so that one kernel serves all.

The registers hold a row of inputs, then numbers, then the outcome of each operation in turn. The
tape is cut into *runs* of one operator. Elementary functions are the C library's.
"""

from collections.abc import Callable

from skerry.models.kernel.emit import Code, Value


def _library(name: str) -> Callable[..., Value]:
    return lambda a, b, c: a.code.intrinsic(name, a)


_OPERATIONS: dict[str, Callable[..., Value]] = {
    "+": lambda a, b, c: a + b,
    "*": lambda a, b, c: a * b,
    "-": lambda a, b, c: a - b,
    "/": lambda a, b, c: a / b,
    "^": lambda a, b, c: a.code.intrinsic("pow", a, b),
    "neg": lambda a, b, c: -a,
    "abs": _library("fabs"),
    **{
        name: _library(name)
        for name in ("exp", "log", "log2", "log10", "sin", "cos", "atan", "floor")
    },
    "min": lambda a, b, c: a.code.intrinsic("minimum", a, b),
    "max": lambda a, b, c: a.code.intrinsic("maximum", a, b),
    "<": lambda a, b, c: a.code.select(a < b, 1.0, 0.0),
    "<=": lambda a, b, c: a.code.select(a <= b, 1.0, 0.0),
    "if": lambda a, b, c: a.code.select(a.equals(0.0), c, b),
}
OPERATORS = tuple(_OPERATIONS)


def play(code: Code) -> None:
    """Write the kernel that fills a row of `results` for each row of `inputs`."""
    registers, operands = code.reals("registers"), code.integers("operands")
    used, size = code.integer("used"), code.integer("size")
    computed = used + code.integer("numbers")
    for index in code.range(used, computed):
        registers[index] = code.reals("number")[index - used]
    for row in code.range(0, code.integer("rows")):
        inputs = code.reals("inputs").after(row * code.integer("width"))
        for index in code.range(0, used):
            registers[index] = inputs[code.integers("column")[index]]
        for run in code.range(0, code.integer("runs")):
            for number, operation in enumerate(_OPERATIONS.values()):
                with code.when(code.integers("run_operator")[run].equals(number)):
                    for step in code.row(code.integers("run_start"), run):
                        arguments = (registers[operands[3 * step + k]] for k in range(3))
                        registers[computed + step] = operation(*arguments)
        for index in code.range(0, size):
            code.reals("results")[row * size + index] = registers[code.integers("result")[index]]
