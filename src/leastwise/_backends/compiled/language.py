"""The small language in which kernels are written. Running a kernel's Python emits its LLVM IR.

Arithmetic on a `Value` emits an instruction. `code.range` and `code.when` emit loops and branches,
while Python's own `for` and `if` run as the kernel is built, and so unroll and specialise it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

Operand: TypeAlias = "Value | int | float"

_INDEX = ir.IntType(32)
_FLOATS = {4: ir.FloatType(), 8: ir.DoubleType()}


def _llvm_type(dtype: DTypeLike, lanes: int = 1) -> ir.Type:
    dtype = np.dtype(dtype)
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    element = _FLOATS[dtype.itemsize] if dtype.kind == "f" else ir.IntType(bits)
    return element if lanes == 1 else ir.VectorType(element, lanes)


def _arithmetic(on_floats: str, on_integers: str) -> Callable[["Value", Operand], "Value"]:
    def emit(left: "Value", right: Operand) -> "Value":
        a, b = left.matched(right)
        if a.dtype.kind != "f":
            return a.holding(getattr(a.builder, on_integers)(a.llvm, b.llvm))
        # A product and a sum may fuse into one instruction. Nothing else is reordered.
        return a.holding(getattr(a.builder, on_floats)(a.llvm, b.llvm, flags=["contract"]))

    return emit


def _comparison(operator: str) -> Callable[["Value", Operand], "Value"]:
    def emit(left: "Value", right: Operand) -> "Value":
        a, b = left.matched(right)
        on_floats = a.builder.fcmp_unordered if operator == "!=" else a.builder.fcmp_ordered
        compare = on_floats if a.dtype.kind == "f" else a.builder.icmp_signed
        return Value(a.builder, compare(operator, a.llvm, b.llvm), np.bool)

    return emit


class Value:
    """A number, or a vector of them. Operands must have one type, and scalars broadcast."""

    def __init__(self, builder: ir.IRBuilder, llvm: ir.Value, dtype: DTypeLike) -> None:
        self.builder, self._llvm, self.dtype = builder, llvm, np.dtype(dtype)
        self.lanes: int = getattr(llvm.type, "count", 1)

    @property
    def llvm(self) -> ir.Value:
        return self._llvm

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __sub__ = _arithmetic("fsub", "sub")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __truediv__ = _arithmetic("fdiv", "")
    __floordiv__ = _arithmetic("", "sdiv")
    __and__, __or__ = _arithmetic("", "and_"), _arithmetic("", "or_")
    __rshift__ = _arithmetic("", "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("A kernel's value is not known until it runs: use code.when.")

    def holding(self, llvm: ir.Value) -> "Value":
        return Value(self.builder, llvm, self.dtype)

    def matched(self, other: Operand) -> tuple["Value", "Value"]:
        """Both operands, with the same number of lanes."""
        if not isinstance(other, Value):
            other = constant(self.builder, other, self.dtype, self.lanes)
        lanes = max(self.lanes, other.lanes)
        return self.broadcast(lanes), other.broadcast(lanes)

    def broadcast(self, lanes: int) -> "Value":
        return self if self.lanes == lanes else self.pick([0] * lanes)

    def pick(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """These lanes of this vector followed by `other`. A single lane is a scalar."""
        first, second = self._vector(), (self if other is None else other)._vector()
        if len(lanes) == 1 and other is None:
            return self.holding(self.builder.extract_element(first, _INDEX(lanes[0])))
        mask = ir.VectorType(_INDEX, len(lanes))(list(lanes))
        return self.holding(self.builder.shuffle_vector(first, second, mask))

    def to(self, dtype: DTypeLike) -> "Value":
        old, new = self.dtype, np.dtype(dtype)
        if old == new:
            return self
        if new.kind != "f":
            conversion = "sext" if old.kind == "i" else "zext"
        elif old.kind == "f":
            conversion = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        else:
            conversion = "sitofp" if old.kind == "i" else "uitofp"
        converted = getattr(self.builder, conversion)(self.llvm, _llvm_type(new, self.lanes))
        return Value(self.builder, converted, new)

    def view(self, dtype: DTypeLike) -> "Value":
        """The same bits as another type."""
        bits = self.builder.bitcast(self.llvm, _llvm_type(dtype, self.lanes))
        return Value(self.builder, bits, dtype)

    def where(self, condition: "Value", otherwise: Operand) -> "Value":
        a, b = self.matched(otherwise)
        return a.holding(self.builder.select(condition.llvm, a.llvm, b.llvm))

    def minimum(self, other: Operand) -> "Value":
        return self.where(self < other, other)

    def maximum(self, other: Operand) -> "Value":
        return self.where(self > other, other)

    def sqrt(self) -> "Value":
        return self._intrinsic("sqrt")

    def __abs__(self) -> "Value":
        return self._intrinsic("fabs")

    def reduce(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combine the lanes pairwise."""
        if self.lanes == 1:
            return self
        half = self.lanes // 2
        return combine(self.pick(range(half)), self.pick(range(half, self.lanes))).reduce(combine)

    def sum(self) -> "Value":
        return self.reduce(Value.__add__)

    def _vector(self) -> ir.Value:
        if self.lanes > 1:
            return self.llvm
        empty = ir.VectorType(_llvm_type(self.dtype), 1)(ir.Undefined)
        return self.builder.insert_element(empty, self.llvm, _INDEX(0))

    def _intrinsic(self, name: str) -> "Value":
        argument, vector = self.llvm, f"v{self.lanes}" if self.lanes > 1 else ""
        name = f"llvm.{name}.{vector}f{8 * self.dtype.itemsize}"
        return self.holding(_call_declared(self.builder, name, argument.type, [argument]))


class Variable(Value):
    """A value that can change inside loops and branches. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        super().__init__(initial.builder, first := initial.llvm, initial.dtype)
        with self.builder.goto_entry_block():
            self._slot = self.builder.alloca(first.type)
        self.set(initial)

    @property
    def llvm(self) -> ir.Value:
        return self.builder.load(self._slot)

    def get(self) -> Value:
        """Its value now, which later changes leave alone."""
        return self.holding(self.llvm)

    def set(self, value: Operand) -> None:
        self.builder.store(self.matched(value)[1].llvm, self._slot)

    def __iadd__(self, other: Operand) -> Self:
        self.set(self + other)
        return self


class Memory:
    """Numbers of one type from an address on. Indexing is unchecked, and needs no alignment."""

    def __init__(self, address: Value, dtype: DTypeLike) -> None:
        self.address, self.dtype, self._builder = address, np.dtype(dtype), address.builder

    def __add__(self, count: Operand) -> "Memory":
        return Memory(self.address + count * self.dtype.itemsize, self.dtype)

    def __getitem__(self, index: Operand) -> Value:
        return self.vector(index, 1)

    def vector(self, index: Operand, lanes: int) -> Value:
        loaded = self._builder.load(self._pointer(index, lanes), align=1)
        return Value(self._builder, loaded, self.dtype)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        """Store a number, or all the lanes of a vector."""
        if not isinstance(value, Value):
            value = constant(self._builder, value, self.dtype)
        self._builder.store(value.to(self.dtype).llvm, self._pointer(index, value.lanes), align=1)

    def prefetch(self, index: Operand) -> None:
        """Start to fetch into the cache. This is only a hint, so the address need not be valid."""
        for_reading, second_level, of_data = map(_INDEX, (0, 2, 1))
        arguments = [self._pointer(index, 1), for_reading, second_level, of_data]
        arguments[0] = self._builder.bitcast(arguments[0], ir.IntType(8).as_pointer())
        _call_declared(self._builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    def _pointer(self, index: Operand, lanes: int) -> ir.Value:
        builder = self._builder
        start = builder.inttoptr(self.address.llvm, _llvm_type(self.dtype).as_pointer())
        element = builder.gep(start, [self.address.matched(index)[1].llvm])
        return builder.bitcast(element, _llvm_type(self.dtype, lanes).as_pointer())


class Code:
    """The function that is being written, for a processor with these vector registers."""

    def __init__(self, builder: ir.IRBuilder, vector_bytes: int, n_registers: int) -> None:
        self._builder, self.vector_bytes, self.n_registers = builder, vector_bytes, n_registers

    def lanes(self, dtype: DTypeLike) -> int:
        return self.vector_bytes // np.dtype(dtype).itemsize

    def constant(self, number: float, dtype: DTypeLike = np.int64, lanes: int = 1) -> Value:
        return constant(self._builder, number, dtype, lanes)

    def variable(self, number: float, dtype: DTypeLike = np.int64, lanes: int = 1) -> Variable:
        return Variable(self.constant(number, dtype, lanes))

    def range(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """A loop at run time. Python goes through its body once, to emit it."""
        builder, counter = self._builder, Variable(self.constant(0) + start)
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch((counter < stop).llvm, body, after)
        builder.position_at_end(body)
        yield counter.get()
        counter += step
        builder.branch(test)
        builder.position_at_end(after)

    def strips(self, count: Value, lanes: int) -> Iterator[tuple[Value, int]]:
        """Starts and widths that cover `count` items: whole vectors, then the rest one by one."""
        whole = count & -lanes
        yield from ((start, lanes) for start in self.range(0, whole, lanes))
        if lanes > 1:
            yield from ((start, 1) for start in self.range(whole, count))

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self._builder.if_then(condition.llvm):
            yield

    def call(self, address: Value, *arguments: Operand) -> None:
        """Run the kernel at this address."""
        integers = [address.matched(argument)[1].llvm for argument in arguments]
        kind = ir.FunctionType(ir.VoidType(), [integer.type for integer in integers])
        self._builder.call(self._builder.inttoptr(address.llvm, kind.as_pointer()), integers)


def constant(builder: ir.IRBuilder, number: float, dtype: DTypeLike, lanes: int = 1) -> Value:
    literal = float(number) if np.dtype(dtype).kind == "f" else int(number)
    llvm = ir.Constant(_llvm_type(dtype, lanes), literal if lanes == 1 else [literal] * lanes)
    return Value(builder, llvm, dtype)


def _call_declared(
    builder: ir.IRBuilder, name: str, result: ir.Type, arguments: list[ir.Value]
) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)
