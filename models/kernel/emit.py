"""A thin layer over LLVM's builder, in which kernels read as ordinary arithmetic.

Running a kernel's Python function once writes its instructions. `for i in code.range(n)` and
`with code.when(c)` become a loop and a branch of the kernel, while Python's own `for` and `if`
unroll and specialise it. Scalars are broadcast where they meet vectors. No fast-math flag is
set, so each lane's result is a function of that lane's inputs alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from llvmlite import ir

FLOAT, SINGLE, INT = ir.DoubleType(), ir.FloatType(), ir.IntType(64)
Operand: TypeAlias = "Value | float"


def _element(kind: Any) -> Any:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def _like(kind: Any, element: Any) -> Any:
    return ir.VectorType(element, kind.count) if isinstance(kind, ir.VectorType) else element


def _operator(real: str, integer: str, swap: bool = False) -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        a, b = self.code.unify(*((other, self) if swap else (self, other)))
        name = real if _element(a.type) == FLOAT else integer
        return Value(self.code, getattr(self.code.builder, name)(a, b))

    return apply


def _comparison(sign: str) -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        a, b = self.code.unify(self, other)
        builder = self.code.builder
        compare = builder.fcmp_ordered if _element(a.type) == FLOAT else builder.icmp_signed
        return Value(self.code, compare(sign, a, b))

    return apply


class Value:
    """A float, an integer or a truth value, or a vector of them. NaN compares as false."""

    def __init__(self, code: Code, llvm: Any) -> None:
        self.code, self.llvm = code, llvm

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", swap=True)
    __and__, __or__ = _operator("", "and_"), _operator("", "or_")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")
    __lt__, __le__, equals = _comparison("<"), _comparison("<="), _comparison("==")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")

    def __neg__(self) -> Value:
        return Value(self.code, self.code.builder.fneg(self.llvm))

    def __invert__(self) -> Value:
        return Value(self.code, self.code.builder.not_(self.llvm))

    def __abs__(self) -> Value:
        return self.code.intrinsic("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is unknown until it runs; use code.when")

    def bits(self) -> Value:
        """Read a float's bits as an integer, or an integer's as a float."""
        other = INT if _element(self.llvm.type) == FLOAT else FLOAT
        return Value(self.code, self.code.builder.bitcast(self.llvm, _like(self.llvm.type, other)))

    def flags(self) -> Value:
        """Pack a vector of truth values into an integer, with lane 0 in the lowest bit."""
        packed = self.code.builder.bitcast(self.llvm, ir.IntType(self.llvm.type.count))
        return Value(self.code, self.code.builder.zext(packed, INT))

    def any(self) -> Value:
        """Tell whether any lane is true."""
        return self.flags() > 0


class Array:
    """Memory, as a row of scalars or of vectors. Single precision is for storage alone."""

    def __init__(self, code: Code, pointer: Any, element: Any, lanes: int = 1) -> None:
        self.code, self.pointer, self.element, self.lanes = code, pointer, element, lanes
        self.kind = ir.VectorType(element, lanes) if lanes > 1 else element

    def __getitem__(self, index: Operand) -> Value:
        builder = self.code.builder
        loaded = builder.load(self._address(index), typ=self.kind, align=4)
        if self.element == SINGLE:
            loaded = builder.fpext(loaded, _like(self.kind, FLOAT))
        return Value(self.code, loaded)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        builder, narrows = self.code.builder, self.element == SINGLE
        stored = self.code.cast(value, _like(self.kind, FLOAT) if narrows else self.kind)
        stored = builder.fptrunc(stored, self.kind) if narrows else stored
        builder.store(stored, self._address(index), align=4)

    def after(self, index: Operand) -> Array:
        """Return the part from this entry on."""
        return Array(self.code, self._address(index), self.element, self.lanes)

    def lane(self, index: Operand, lane: Operand) -> Variable:
        """Return one lane of one entry."""
        return Variable(Array(self.code, self._address(index), self.element).after(lane))

    def vectors(self, lanes: int) -> Array:
        """View the same memory in vectors of another width."""
        return Array(self.code, self.pointer, self.element, lanes)

    def _address(self, index: Operand) -> Any:
        builder = self.code.builder
        offset = builder.mul(self.code.cast(index, INT), INT(self.lanes))
        return builder.gep(self.pointer, [offset], source_etype=self.element)


class Variable:
    """A place that can be assigned: `v.now` reads and writes it."""

    def __init__(self, cell: Array) -> None:
        self.cell = cell

    @property
    def now(self) -> Value:
        return self.cell[0]

    @now.setter
    def now(self, value: Operand) -> None:
        self.cell[0] = value

    def lane(self, lane: Operand) -> Variable:
        """Return one lane of a vector."""
        return self.cell.lane(0, lane)


class Code:
    """One kernel under construction. Its arguments are declared by name as they are needed."""

    def __init__(self, lanes: int, avx512: bool = False) -> None:
        self.lanes, self._avx512 = lanes, avx512
        self.module, self.is_optimised = ir.Module(), False
        self.arguments: dict[str, str] = {}  # name to "int", "float" or a NumPy dtype
        signature = ir.FunctionType(ir.VoidType(), [ir.PointerType()])
        self._function = ir.Function(self.module, signature, "kernel")
        self._entry = ir.IRBuilder(self._function.append_basic_block())
        self._body = self._function.append_basic_block()
        self.builder = ir.IRBuilder(self._body)

    def finish(self) -> str:
        """Close the kernel and return its text."""
        self._entry.branch(self._body)
        self.builder.ret_void()
        return str(self.module)

    def integer(self, name: str) -> Value:
        return Value(self, self._argument(name, "int", INT))

    def real(self, name: str) -> Value:
        return Value(self, self._argument(name, "float", FLOAT))

    def integers(self, name: str) -> Array:
        return Array(self, self._argument(name, "int64", ir.PointerType()), INT)

    def reals(self, name: str, lanes: int = 1) -> Array:
        return Array(self, self._argument(name, "float64", ir.PointerType()), FLOAT, lanes)

    def singles(self, name: str, lanes: int = 1) -> Array:
        return Array(self, self._argument(name, "float32", ir.PointerType()), SINGLE, lanes)

    def variable(self, initial: Operand, lanes: int = 1) -> Variable:
        """Make a variable of the initial value's type; `lanes` widens a plain number."""
        if isinstance(initial, Value):
            kind = initial.llvm.type
            element, lanes = _element(kind), getattr(kind, "count", 1)
        else:
            element = INT if isinstance(initial, int) else FLOAT
        slot = self._entry.alloca(ir.VectorType(element, lanes) if lanes > 1 else element)
        slot.type = ir.PointerType()
        variable = Variable(Array(self, slot, element, lanes))
        variable.now = initial
        return variable

    def constant(self, number: float) -> Value:
        """Return the number in every lane."""
        return Value(self, self.cast(number, ir.VectorType(FLOAT, self.lanes)))

    def vector(self, initial: float) -> Variable:
        """Make a variable with one entry for each lane."""
        return self.variable(initial, self.lanes)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self.builder.if_then(condition.llvm):
            yield

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """Run the block for as long as the condition holds."""
        test, body, done = (self._function.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().llvm, body, done)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(done)

    def range(self, start: Operand, stop: Operand) -> Iterator[Value]:
        counter = self.variable(start)
        with self.repeat(lambda: counter.now < stop):
            index = counter.now
            yield index
            counter.now = index + 1

    def backwards(self, stop: Value) -> Iterator[Value]:
        """Loop from `stop` - 1 down to 0."""
        for index in self.range(0, stop):
            yield stop - 1 - index

    def row(self, starts: Array, index: Value) -> Iterator[Value]:
        """Loop over the entries of one row of a compressed sparse table."""
        return self.range(starts[index], starts[index + 1])

    def each_lane(self, mask: Value) -> Iterator[Value]:
        """Loop over the numbers of the lanes that are true."""
        left = self.variable(mask.flags())
        with self.repeat(lambda: left.now > 0):
            flags = left.now
            yield Value(self, self.builder.cttz(flags.llvm, ir.IntType(1)(1)))
            left.now = flags & (flags - 1)

    def call(self, address: Value, memory: Array, number: int) -> None:
        """Run another kernel, whose arguments are an array and an integer."""
        words = self._entry.alloca(INT, 2)
        words.type = ir.PointerType()
        arguments, builder = Array(self, words, INT), self.builder
        arguments[0], arguments[1] = Value(self, builder.ptrtoint(memory.pointer, INT)), number
        builder.call(builder.inttoptr(address.llvm, self._function.type), [words])

    def select(self, condition: Value, yes: Operand, no: Operand) -> Value:
        given = [v.llvm.type for v in (yes, no) if isinstance(v, Value)]
        kind = given[0] if given else INT if isinstance(yes, int) else FLOAT
        if isinstance(condition.llvm.type, ir.VectorType):
            kind = _like(condition.llvm.type, _element(kind))
        chosen = self.builder.select(condition.llvm, self.cast(yes, kind), self.cast(no, kind))
        return Value(self, chosen)

    def at_most(self, value: Value, limit: Operand) -> Value:
        """Return the smaller of the two; a NaN value stays."""
        return self.select(value > limit, limit, value)

    def at_least(self, value: Value, limit: Operand) -> Value:
        """Return the larger of the two; a NaN value stays."""
        return self.select(value < limit, limit, value)

    def fma(self, a: Operand, b: Operand, c: Operand) -> Value:
        """Return a * b + c, in one instruction where the processor has it."""
        return self.intrinsic("fmuladd", a, b, c)

    def intrinsic(self, name: str, *operands: Operand) -> Value:
        arguments = self.unify(*operands)
        kind = arguments[0].type
        full = f"llvm.{name}." + (f"v{kind.count}f64" if kind != FLOAT else "f64")
        return Value(self, self._call(full, arguments))

    def scale(self, value: Value, power: Value) -> Value:
        """Return value * 2^power for whole powers, saturating at zero and infinity."""
        count, word, builder = getattr(value.llvm.type, "count", 1), ir.IntType(32), self.builder
        if not (self._avx512 and count in (8, 16, 32)):
            biased = self.at_most(self.at_least(power, -1023.0), 1024.0) + (2.0**52 + 1023)
            return value * (biased.bits() << 52).bits()

        def lanes(a: Any, b: Any, first: int, size: int) -> Any:
            chosen = ir.VectorType(word, size)(list(range(first, first + size)))
            return builder.shuffle_vector(a, b, chosen)

        parts = []
        for first in range(0, count, 8):
            a, b = (lanes(whole.llvm, whole.llvm, first, 8) for whole in (value, power))
            unmasked = [a, b, a, ir.IntType(8)(-1), word(4)]
            parts.append(self._call("llvm.x86.avx512.mask.scalef.pd.512", unmasked))
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [lanes(a, b, 0, 2 * a.type.count) for a, b in pairs]
        return Value(self, parts[0])

    def unify(self, *operands: Operand) -> list[Any]:
        """Bring operands to the type of the widest."""
        kinds = [v.llvm.type for v in operands if isinstance(v, Value)]
        widest = max(kinds, key=lambda kind: getattr(kind, "count", 0))
        return [self.cast(operand, widest) for operand in operands]

    def cast(self, operand: Operand, kind: Any) -> Any:
        """Give a number or a scalar this type."""
        if not isinstance(operand, Value):
            scalar = _element(kind)(float(operand) if _element(kind) == FLOAT else int(operand))
            return kind([scalar] * kind.count) if isinstance(kind, ir.VectorType) else scalar
        if operand.llvm.type == kind:
            return operand.llvm
        lane = ir.IntType(32)
        first = self.builder.insert_element(kind(ir.Undefined), operand.llvm, lane(0))
        return self.builder.shuffle_vector(first, first, _like(kind, lane)([0] * kind.count))

    def _call(self, name: str, arguments: list[Any]) -> Any:
        kinds = [argument.type for argument in arguments]
        function = self.module.globals.get(name) or ir.Function(
            self.module, ir.FunctionType(kinds[0], kinds), name
        )
        return self.builder.call(function, arguments)

    def _argument(self, name: str, label: str, kind: Any) -> Any:
        self.arguments.setdefault(name, label)
        position = INT(list(self.arguments).index(name))
        address = self._entry.gep(self._function.args[0], [position], source_etype=INT)
        return self._entry.load(address, typ=kind)
