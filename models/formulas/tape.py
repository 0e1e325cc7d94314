"""Evaluates formulas from a tape of operations, which is data, so that one kernel serves all.

The registers hold a row of inputs, then numbers, then the outcome of each operation in turn. The
tape is cut into *runs* of one operator. Elementary functions are the C library's.
"""

from skerry.models.formulas.operators import OPERATORS
from skerry.models.kernel.emit import Code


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
            for number, operation in enumerate(OPERATORS.values()):
                with code.when(code.integers("run_operator")[run].equals(number)):
                    for step in code.row(code.integers("run_start"), run):
                        arguments = (
                            registers[operands[3 * step + k]] for k in range(operation.arguments)
                        )
                        registers[computed + step] = operation.instruction(*arguments)
        for index in code.range(0, size):
            code.reals("results")[row * size + index] = registers[code.integers("result")[index]]
