"""Control flow and memory access, so that a kernel reads like the loop that it emits.

A Python `for` over `range` unrolls while tracing; one over `k.range` is a loop in the kernel.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from llvmlite import ir

from caffepy.backends.cpu.jit.target import Target
from caffepy.backends.cpu.jit.values import (
    FLOAT,
    INT16,
    INT32,
    INT64,
    POINTER,
    Bool,
    Int,
    Pointer,
    Traced,
    Vector,
    intrinsic,
    spread,
)

T = TypeVar("T", bound=Traced)
_FLUSH_AND_ZERO_DENORMALS = 0x8040


class Variable(Generic[T]):
    def __init__(self, first: T) -> None:
        self._first = first
        with first.code.goto_entry_block():
            self._slot = first.code.alloca(first.value.type)
        self._slot.type = POINTER  # Older llvmlite would spell a pointer to a pointer as LLVM no longer accepts.
        self.set(first)

    def get(self) -> T:
        return self._first.like(self._first.code.load(self._slot, typ=self._first.value.type))

    def set(self, value: T) -> None:
        self._first.code.store(value.value, self._slot)


def select(condition: Bool, then: T, otherwise: T | float) -> T:
    return then.like(then.code.select(condition.value, then.value, then.coerce(otherwise)))


class Builder:
    """Builds `void name(int64 *arguments, int64 item)`."""

    def __init__(self, name: str, target: Target) -> None:
        self.target = target
        self.lanes = target.lanes
        self.module = ir.Module()
        self.module.triple = target.triple
        function = ir.Function(self.module, ir.FunctionType(ir.VoidType(), [POINTER, INT64]), name)
        function.attributes.add("nounwind")
        self._code = ir.IRBuilder(function.append_basic_block())
        self._vector = ir.VectorType(FLOAT, self.lanes)
        self._arguments_read = 0
        self.arguments = Pointer(self._code, function.args[0])
        self.item = Int(self._code, function.args[1])
        body = function.append_basic_block()
        self._code.branch(body)
        self._code.position_at_end(body)

    def finish(self) -> str:
        self._code.ret_void()
        return str(self.module)

    def next_int(self) -> Int:
        self._arguments_read += 1
        return self.arguments[self._arguments_read - 1]

    def next_pointer(self) -> Pointer:
        self._arguments_read += 1
        return self.arguments.pointer(self._arguments_read - 1)

    def integer(self, number: Int | int) -> Int:
        return number if isinstance(number, Int) else Int(self._code, INT64(number))

    def address(self, number: Int) -> Pointer:
        return Pointer(self._code, self._code.inttoptr(number.value, POINTER))

    def vector(self, number: float) -> Vector:
        return Vector(self._code, ir.Constant(self._vector, [float(number)] * self.lanes))

    def while_(self, condition: Callable[[], Bool]) -> Iterator[None]:
        test, body, after = (self._code.append_basic_block() for _ in "123")
        self._code.branch(test)
        self._code.position_at_end(test)
        self._code.cbranch(condition().value, body, after)
        self._code.position_at_end(body)
        yield
        self._code.branch(test)
        self._code.position_at_end(after)

    def range(self, start: Int | int, stop: Int | int, step: Int | int = 1) -> Iterator[Int]:
        index = Variable(self.integer(start))
        for _ in self.while_(lambda: index.get() < stop):
            yield index.get()
            index.set(index.get() + step)

    def walk(self, start: Pointer, stop: Pointer, floats: int) -> Iterator[Pointer]:
        at = Variable(start)
        for _ in self.while_(lambda: at.get().address() < stop.address()):
            yield at.get()
            at.set(at.get() + floats)

    def each_one(self, bits: Variable[Int]) -> Iterator[Int]:
        """The position of each bit that is set, which it clears."""
        for _ in self.while_(lambda: ~bits.get().equals(0)):
            yield bits.get().lowest_one()
            bits.set(bits.get() & (bits.get() - 1))

    def vectors(self, count: Int) -> Iterator[tuple[Int, Int | None]]:
        """The offset of each vector of a row, with the `room` that loads and stores have there."""
        whole = count & -self.lanes
        for offset in self.range(0, whole, self.lanes):
            yield offset, None
        with self.when(whole < count):
            yield whole, count - whole

    @contextmanager
    def when(self, condition: Bool) -> Iterator[None]:
        with self._code.if_then(condition.value):
            yield

    def lane_numbers(self) -> Int:
        return Int(self._code, ir.Constant(ir.VectorType(INT32, self.lanes), list(range(self.lanes))))

    def lanes_of(self, number: Int) -> Int:
        """Its low 32 bits, in every lane."""
        return Int(self._code, spread(self._code, self._code.trunc(number.value, INT32), self.lanes))

    def lanes_below(self, room: Int) -> Bool:
        return self.lane_numbers() < self.lanes_of(room)

    def load(self, address: Pointer, room: Int | None = None) -> Vector:
        """Only the first `room` lanes touch memory; the others are 0."""
        if room is None:
            return Vector(self._code, self._code.load(address.value, typ=self._vector, align=4))
        args = address.value, INT32(4), self.lanes_below(room).value, self.vector(0).value
        masked = f"llvm.masked.load.v{self.lanes}f32.p0"
        if self.target.cheap_masks:
            return Vector(self._code, intrinsic(self._code, masked, self._vector, *args))
        result = Variable(self.vector(0))
        with self._code.if_else((room >= self.lanes).value) as (whole, part):
            with whole:
                result.set(self.load(address))
            with part:
                result.set(Vector(self._code, intrinsic(self._code, masked, self._vector, *args)))
        return result.get()

    def store(self, address: Pointer, vector: Vector, room: Int | None = None) -> None:
        if room is None:
            self._code.store(vector.value, address.value, align=4)
            return
        args = vector.value, address.value, INT32(4), self.lanes_below(room).value
        masked = f"llvm.masked.store.v{self.lanes}f32.p0"
        if self.target.cheap_masks:
            intrinsic(self._code, masked, ir.VoidType(), *args)
            return
        with self._code.if_else((room >= self.lanes).value) as (whole, part):
            with whole:
                self.store(address, vector)
            with part:
                intrinsic(self._code, masked, ir.VoidType(), *args)

    def load_halves(self, address: Pointer) -> Vector:
        """A vector of bfloat16, as floats."""
        halves = self._code.load(address.value, typ=ir.VectorType(INT16, self.lanes), align=4)
        return (Int(self._code, self._code.zext(halves, ir.VectorType(INT32, self.lanes))) << 16).as_floats()

    def splat(self, address: Pointer) -> Vector:
        """One float, in every lane."""
        return Vector(self._code, spread(self._code, self._code.load(address.value, typ=FLOAT, align=4), self.lanes))

    def four_splats(self, address: Pointer, lanes: int) -> list[Vector]:
        """Four adjacent floats, each in that many lanes, by a single load."""
        four = self._code.load(address.value, typ=ir.VectorType(FLOAT, 4), align=4)
        # An empty instruction, which keeps LLVM from making four loads of it again.
        operands = "=x,0" if self.target.x86 else "=w,0"
        loaded = Vector(
            self._code, self._code.asm(ir.FunctionType(four.type, [four.type]), "", operands, [four], False)
        )
        return [loaded.shuffle(loaded, [at] * lanes) for at in range(4)]

    def call(self, address: Int, *args: Int | Pointer) -> None:
        signature = ir.FunctionType(ir.VoidType(), [arg.value.type for arg in args])
        self._code.call(self._code.inttoptr(address.value, signature.as_pointer()), [arg.value for arg in args])

    def pause(self) -> None:
        """Tell the processor that this is a spinning loop."""
        if self.target.x86:
            intrinsic(self._code, "llvm.x86.sse2.pause", ir.VoidType())
        else:
            intrinsic(self._code, "llvm.aarch64.hint", ir.VoidType(), INT32(1))

    @contextmanager
    def denormals_flushed(self) -> Iterator[None]:
        """Many x86 processors are a hundred times slower on denormal numbers, which decayed weights often are."""
        if not self.target.x86:
            yield
            return
        with self._code.goto_entry_block():
            saved, changed = self._code.alloca(INT32), self._code.alloca(INT32)
        intrinsic(self._code, "llvm.x86.sse.stmxcsr", ir.VoidType(), saved)
        self._code.store(self._code.or_(self._code.load(saved), INT32(_FLUSH_AND_ZERO_DENORMALS)), changed)
        intrinsic(self._code, "llvm.x86.sse.ldmxcsr", ir.VoidType(), changed)
        yield
        intrinsic(self._code, "llvm.x86.sse.ldmxcsr", ir.VoidType(), saved)
