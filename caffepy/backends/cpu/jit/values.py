"""The values of a kernel. Using one emits LLVM instructions at the builder's position."""

from collections.abc import Sequence
from typing import Any, Self

from llvmlite import ir

BIT, INT32, INT64, FLOAT, POINTER = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.PointerType()
INT16 = ir.IntType(16)
_ALIGNMENT = 4


class _BFloat(ir.Type):  # type: ignore[misc]
    """llvmlite has no such type."""

    def _to_string(self) -> str:
        return "bfloat"


_HALVES = ir.VectorType(_BFloat(), 32)


def intrinsic(code: Any, name: str, result: Any, *args: Any) -> Any:
    known = code.module.globals.get(name)
    return code.call(known or ir.Function(code.module, ir.FunctionType(result, [arg.type for arg in args]), name), args)


def spread(code: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = code.insert_element(blank, scalar, INT32(0))
    return code.shuffle_vector(first, blank, ir.Constant(ir.VectorType(INT32, lanes), None))


class Traced:
    def __init__(self, code: Any, value: Any) -> None:
        self.code = code
        self.value = value

    def like(self, value: Any) -> Self:
        return type(self)(self.code, value)

    def coerce(self, other: "Traced | float") -> Any:
        """The LLVM value of a traced value, or of a number in this one's type."""
        if isinstance(other, Traced):
            return other.value
        kind = self.value.type
        if not isinstance(kind, ir.VectorType):
            return ir.Constant(kind, other)
        return ir.Constant(kind, [float(other) if kind.element == FLOAT else other] * kind.count)

    def _binary(self, instruction: str, other: "Self | float", **options: Any) -> Self:
        return self.like(getattr(self.code, instruction)(self.value, self.coerce(other), **options))

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while tracing: use `when` or `select`")


class Bool(Traced):
    """One truth value, or one for each lane."""

    def __and__(self, other: "Bool") -> "Bool":
        return self._binary("and_", other)

    def __or__(self, other: "Bool") -> "Bool":
        return self._binary("or_", other)

    def __invert__(self) -> "Bool":
        return self.like(self.code.not_(self.value))

    def bits(self) -> "Int":
        """One for each lane."""
        return Int(self.code, self.code.zext(self.code.bitcast(self.value, ir.IntType(self.value.type.count)), INT64))

    def any(self) -> "Bool":
        return ~self.bits().equals(0)

    def count(self) -> "Int":
        """1 or 0."""
        return Int(self.code, self.code.zext(self.value, INT64))


class Int(Traced):
    """A 64-bit integer, or the 32-bit patterns of a vector's lanes."""

    def __add__(self, other: "Int | int") -> "Int":
        return self._binary("add", other)

    def __sub__(self, other: "Int | int") -> "Int":
        return self._binary("sub", other)

    def __mul__(self, other: "Int | int") -> "Int":
        return self._binary("mul", other)

    def __floordiv__(self, other: "Int | int") -> "Int":
        """Neither may be negative."""
        return self._binary("udiv", other)

    def __divmod__(self, other: "Int | int") -> tuple["Int", "Int"]:
        return self // other, self._binary("urem", other)

    def __and__(self, other: "Int | int") -> "Int":
        return self._binary("and_", other)

    def __or__(self, other: "Int | int") -> "Int":
        return self._binary("or_", other)

    def __xor__(self, other: "Int | int") -> "Int":
        return self._binary("xor", other)

    def __lshift__(self, bits: int) -> "Int":
        return self._binary("shl", bits)

    def __rshift__(self, bits: "Int | int") -> "Int":
        return self._binary("ashr", bits)

    def _compare(self, relation: str, other: "Int | int") -> Bool:
        return Bool(self.code, self.code.icmp_signed(relation, self.value, self.coerce(other)))

    def __lt__(self, other: "Int | int") -> Bool:
        return self._compare("<", other)

    def __gt__(self, other: "Int | int") -> Bool:
        return self._compare(">", other)

    def __ge__(self, other: "Int | int") -> Bool:
        return self._compare(">=", other)

    def equals(self, other: "Int | int") -> Bool:
        return self._compare("==", other)

    def within(self, stop: "Int") -> Bool:
        """0 <= self < stop"""
        return Bool(self.code, self.code.icmp_unsigned("<", self.value, stop.value))

    def at_most(self, other: "Int | int") -> "Int":
        return self.like(self.code.select((self < other).value, self.value, self.coerce(other)))

    def count_ones(self) -> "Int":
        """How many bits are set."""
        return self.like(intrinsic(self.code, "llvm.ctpop.i64", INT64, self.value))

    def lowest_one(self) -> "Int":
        """The position of the lowest bit that is set. There has to be one."""
        return self.like(intrinsic(self.code, "llvm.cttz.i64", INT64, self.value, BIT(1)))

    def to_floats(self, lanes: int) -> "Vector":
        if isinstance(self.value.type, ir.VectorType):
            return Vector(self.code, self.code.sitofp(self.value, ir.VectorType(FLOAT, lanes)))
        return Vector(self.code, spread(self.code, self.code.sitofp(self.value, FLOAT), lanes))

    def as_floats(self) -> "Vector":
        return Vector(self.code, self.code.bitcast(self.value, ir.VectorType(FLOAT, self.value.type.count)))


class Vector(Traced):
    """One float in each lane. A product and a sum fuse where the processor can do that."""

    @property
    def lanes(self) -> int:
        return int(self.value.type.count)

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._binary("fadd", other, flags=["contract"])

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._binary("fsub", other, flags=["contract"])

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._binary("fmul", other, flags=["contract"])

    def __truediv__(self, other: "Vector | float") -> "Vector":
        return self._binary("fdiv", other)

    def full(self, number: float) -> "Vector":
        return self.like(self.coerce(number))

    def _compare(self, relation: str, other: "Vector | float") -> Bool:
        return Bool(self.code, self.code.fcmp_ordered(relation, self.value, self.coerce(other)))

    def __lt__(self, other: "Vector | float") -> Bool:
        return self._compare("<", other)

    def __gt__(self, other: "Vector | float") -> Bool:
        return self._compare(">", other)

    def __ge__(self, other: "Vector | float") -> Bool:
        return self._compare(">=", other)

    def equals(self, other: "Vector | float") -> Bool:
        return self._compare("==", other)

    def at_least(self, other: "Vector | float") -> "Vector":
        """Keeps self if either is NaN; so does `at_most`."""
        return self.like(self.code.select((self < other).value, self.coerce(other), self.value))

    def at_most(self, other: "Vector | float") -> "Vector":
        return self.like(self.code.select((self > other).value, self.coerce(other), self.value))

    def __abs__(self) -> "Vector":
        return self.like(intrinsic(self.code, f"llvm.fabs.v{self.lanes}f32", self.value.type, self.value))

    def sqrt(self) -> "Vector":
        return self.like(intrinsic(self.code, f"llvm.sqrt.v{self.lanes}f32", self.value.type, self.value))

    def paired(self, later: "Vector") -> "Vector":
        """The lanes of both, rounded to bfloat16. This and `plus_pairs` need AVX512-BF16."""
        halves = intrinsic(self.code, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", _HALVES, later.value, self.value)
        return self.like(self.code.bitcast(halves, self.value.type))

    def plus_pairs(self, first: "Vector", second: "Vector") -> "Vector":
        """Adds to each lane the two products of its halves in the others."""
        halves = [self.code.bitcast(x.value, _HALVES) for x in (first, second)]
        return self.like(intrinsic(self.code, "llvm.x86.avx512bf16.dpbf16ps.512", self.value.type, self.value, *halves))

    def bits(self) -> Int:
        return Int(self.code, self.code.bitcast(self.value, ir.VectorType(INT32, self.lanes)))

    def shuffle(self, other: "Vector", picks: Sequence[int]) -> "Vector":
        """Lanes of the two vectors laid end to end."""
        mask = ir.Constant(ir.VectorType(INT32, len(picks)), list(picks))
        return self.like(self.code.shuffle_vector(self.value, other.value, mask))


class Unfused(Vector):
    """Each operation is rounded by itself, for results that have to be the same on every processor."""

    @staticmethod
    def of(vector: Vector) -> "Unfused":
        return Unfused(vector.code, vector.value)

    def _binary(self, instruction: str, other: "Self | float", **options: Any) -> Self:
        return super()._binary(instruction, other)


class Pointer(Traced):
    """To floats; adding to it moves by whole floats. It can also be read as 64-bit integers."""

    def __add__(self, floats: Int | int) -> "Pointer":
        return self.like(self._element(floats, FLOAT))

    def _element(self, index: Int | int, kind: Any) -> Any:
        return self.code.gep(self.value, [index.value if isinstance(index, Int) else INT64(index)], source_etype=kind)

    def bits(self) -> Int:
        """The pattern of one float, with its sign extended."""
        return Int(self.code, self.code.sext(self.code.load(self.value, typ=INT32, align=_ALIGNMENT), INT64))

    def set_bits(self, number: Int) -> None:
        self.code.store(self.code.trunc(number.value, INT32), self.value, align=_ALIGNMENT)

    def whole(self) -> Int:
        """One float, truncated. What is no number, or too large, gives some large integer."""
        bounded = self.first().at_most(2.0**62)
        bounded = self.code.select((bounded > -(2.0**62)).value, bounded.value, bounded.coerce(-(2.0**62)))
        return Int(self.code, self.code.fptosi(self.code.extract_element(bounded, INT32(0)), INT64))

    def set_short(self, index: Int, number: Int) -> None:
        """Write it as 16-bit integers."""
        self.code.store(self.code.trunc(number.value, INT16), self._element(index, INT16))

    def first(self) -> Vector:
        """One float, as a vector of one lane."""
        return Vector(self.code, self.code.load(self.value, typ=ir.VectorType(FLOAT, 1), align=_ALIGNMENT))

    def store_first(self, vector: Vector) -> None:
        self.code.store(self.code.extract_element(vector.value, INT32(0)), self.value, align=_ALIGNMENT)

    def prefetch(self, *, nearest: bool = False) -> None:
        """Into the second cache, or the first."""
        intrinsic(self.code, "llvm.prefetch.p0", ir.VoidType(), self.value, INT32(0), INT32(2 + nearest), INT32(1))

    def __getitem__(self, index: Int | int) -> Int:
        return Int(self.code, self.code.load(self._element(index, INT64), typ=INT64, align=8))

    def __setitem__(self, index: Int | int, number: Int | int) -> None:
        self.code.store(number.value if isinstance(number, Int) else INT64(number), self._element(index, INT64))

    def pointer(self, index: Int | int) -> "Pointer":
        """The address that is stored as the integer at `index`."""
        return self.like(self.code.inttoptr(self[index].value, POINTER))

    def address(self) -> Int:
        return Int(self.code, self.code.ptrtoint(self.value, INT64))

    def words(self, count: Int | int) -> "Pointer":
        """Moved by 64-bit integers."""
        return self.like(self._element(count, INT64))

    def read_atomically(self) -> Int:
        return Int(self.code, self.code.load_atomic(self.value, "seq_cst", 8, typ=INT64))

    def change_atomically(self, operation: str, number: Int | int) -> Int:
        """The operation is "add" or "xchg". Returns what was there."""
        operand = number.value if isinstance(number, Int) else INT64(number)
        return Int(self.code, self.code.atomic_rmw(operation, self.value, operand, "seq_cst"))
