"""Putting a kernel's source together.

Sizes, strides and a formula's numbers are parameters, so that a new input size compiles nothing.
A thread works on `lanes` neighbours along one axis, which it holds as floats whatever their type in memory.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from caffepy.backends.cuda.program import THREADS, VECTOR_BYTES, Compiled, Launch, Program, footprint, width
from caffepy.backends.tensors import Tensor
from caffepy.graph import expr
from caffepy.graph.expr import Expr

LOWEST = "-3.402823466e38f"
Index = Sequence[str | None]
"""A C expression for each axis. None stands for 0."""

# No header is included: NVRTC takes longer over cuda_fp16.h than over ten kernels.
_PRELUDE = """\
#define INLINE __device__ __forceinline__
#define EACH _Pragma("unroll") for (int j = 0; j < LANES; ++j)
using fp32 = float;
struct fp16 { unsigned short bits; };
struct bf16 { unsigned short bits; };
INLINE float widen(fp32 x) { return x; }
INLINE float widen(fp16 x) { float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits)); return y; }
INLINE float widen(bf16 x) { return __uint_as_float(unsigned(x.bits) << 16); }
INLINE void narrow(fp32& y, float x) { y = x; }
INLINE void narrow(fp16& y, float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x)); }
INLINE void narrow(bf16& y, float x) {
  const unsigned bits = __float_as_uint(x);
  y.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
INLINE float root(float x) { float y; asm("sqrt.approx.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
struct Block { unsigned x, y; };
struct Lanes { float v[LANES]; };
template <class T> struct alignas(sizeof(T) * LANES < 16 ? sizeof(T) * LANES : 16) Packed { T v[LANES]; };
INLINE Lanes splat(float x) { Lanes y; EACH y.v[j] = x; return y; }
template <class T> INLINE Lanes load(const T* p, int step) { Lanes y; EACH y.v[j] = widen(p[j * step]); return y; }
template <class T> INLINE void store(T* p, int step, const Lanes& x) { EACH narrow(p[j * step], x.v[j]); }
template <class T> INLINE Lanes load(const T* p) {
  const Packed<T> x = *reinterpret_cast<const Packed<T>*>(p);
  Lanes y;
  EACH y.v[j] = widen(x.v[j]);
  return y;
}
template <class T> INLINE void store(T* p, const Lanes& x) {
  Packed<T> y;
  EACH narrow(y.v[j], x.v[j]);
  *reinterpret_cast<Packed<T>*>(p) = y;
}
INLINE int quotient(unsigned x, unsigned magic, int shift) { return (__umulhi(x, magic) + x) >> shift; }
"""
_SPELLINGS = {
    "add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "div": "{} / {}",
    "greater": "{} > {}", "at_least": "{} >= {}", "equal": "{} == {}", "where": "{} ? {} : {}",
    "abs": "fabsf({})", "sqrt": "sqrtf({})", "exp": "expf({})", "log": "logf({})", "tanh": "tanhf({})",
    "sigmoid": "1 / (1 + expf(-{}))", "trunc": "truncf({})", "literal": "0.f",
}  # fmt: skip
_POWERS = {-1: "1 / {0}", -0.5: "rsqrtf({0})", 0.5: "sqrtf({0})", -0.75: "rsqrtf({0}) * root(rsqrtf({0}))"}


def lanes_for(size: int, tensors: Sequence[Tensor]) -> int:
    """As many as divide the axis, up to what fills one access to the largest tensor."""
    return math.gcd(size, VECTOR_BYTES // width(max(tensors, key=footprint).buffer.number_type))


class Access(NamedTuple):
    """A tensor, as a kernel's parameters describe it."""

    pointer: str
    strides: list[str | None]
    step: str | None
    """From lane to lane. None if all get the same value, and empty if they can be moved at once."""

    def at(self, index: Index) -> str:
        terms = [f"({at}) * {stride}" for at, stride in zip(index, self.strides, strict=True) if at and stride]
        return f"{self.pointer} + ({' + '.join(terms) or 0})"

    def load(self, index: Index) -> str:
        if self.step is None:
            return f"splat(widen(*({self.at(index)})))"
        return f"load({self.at(index)}{self.step and ', '}{self.step})"

    def store(self, index: Index, lanes: str) -> str:
        if self.step is None:
            return f"narrow(*({self.at(index)}), {lanes}.v[0]);"
        return f"store({self.at(index)}{self.step and ', '}{self.step}, {lanes});"


class Source:
    def __init__(self, lanes: int = 1, resident: int | None = None) -> None:
        """Told that only so many blocks share a processor, the compiler spends registers on starting loads early."""
        self.lanes = lanes
        self._bounds = f"{THREADS}, {resident}" if resident else THREADS
        self._literals: dict[tuple[Expr, tuple[float, ...]], list[str]] = {}
        self._lines: list[str] = []
        self._tensors: tuple[list[tuple[str, Tensor]], ...] = ([], [])
        self._numbers: list[int | float] = []
        self._names = 0

    def line(self, *lines: str) -> None:
        self._lines += lines

    @contextmanager
    def block(self, head: str = "", *, unrolled: bool = False) -> Iterator[None]:
        self.line(*["#pragma unroll"] * unrolled, f"{head} {{")
        yield
        self.line("}")

    def fresh_name(self) -> str:
        self._names += 1
        return f"t{self._names}"

    def let(self, kind: str, value: str) -> str:
        """Declare a new variable."""
        self.line(f"{kind} {(name := self.fresh_name())} = {value};")
        return name

    def number(self, value: int | float) -> str:
        with np.errstate(over="ignore"):
            self._numbers.append(float(np.float32(value)) if isinstance(value, float) else value)
        return f"n{len(self._numbers) - 1}"

    def access(self, tensor: Tensor, axis: int | None = None, *, written: bool = False) -> Access:
        """The lanes lie along `axis`."""
        own = self._tensors[not written]
        own.append((f"{'y' if written else 'x'}{len(own)}", tensor))
        strides = [stride if size > 1 else 0 for size, stride in zip(tensor.shape, tensor.strides, strict=True)]
        names = [None if not stride else "1" if stride == 1 else self.number(stride) for stride in strides]
        step = None if axis is None else names[axis]
        others = [stride for other, stride in enumerate(strides) if other != axis]
        if self.lanes == 1 or (step == "1" and not any(x % self.lanes for x in (tensor.offset, *others))):
            step = ""
        return Access(own[-1][0], names, step)

    def divide(self, number: str, size: int) -> tuple[str, str]:
        """The quotient and the remainder of a number below 2^31, by a multiplication."""
        shift = (size - 1).bit_length()
        magic = (2**32 * (2**shift - size) // size + 1 + 2**31) % 2**32 - 2**31
        quotient = self.let("const int", f"quotient({number}, {self.number(magic)}, {self.number(shift)})")
        return quotient, self.let("const int", f"{number} - {quotient} * {self.number(size)}")

    def unravel(self, number: str, sizes: Sequence[int]) -> list[str]:
        """The sizes go from the innermost outwards."""
        index = []
        for size in sizes[:-1]:
            number, remainder = self.divide(number, size)
            index.append(remainder)
        return [*index, number][: len(sizes)]

    def thread(self, count: int) -> str:
        """The thread's number. Those from `count` on end here."""
        self.line(f"if (block.x * {THREADS} + threadIdx.x >= {self.number(count)}) return;")
        return self.let("const int", f"block.x * {THREADS} + threadIdx.x")

    def apply(self, formula: Expr, operands: Sequence[str]) -> list[str]:
        """The lanes of the formula's result, or of each in a bundle."""
        formula, literals = expr.lift_literals(formula, len(operands))
        if (formula, literals) not in self._literals:
            self._literals[formula, literals] = [*map(self.number, literals)]
        scalars = [*(f"{name}.v[j]" for name in operands), *self._literals[formula, literals]]
        results = [self.let("Lanes", "{}") for _ in expr.unbundled(formula)]

        def spell(part: Expr, args: list[str]) -> str:
            if part.kind == "operand":
                return scalars[int(part.number)]
            if part.kind == "bundle":
                return " ".join(args)
            if part.kind == "power" and part.number not in _POWERS:
                return self.let("const float", f"powf({args[0]}, {self.number(part.number)})")
            spelling = _POWERS[part.number] if part.kind == "power" else _SPELLINGS[part.kind]
            return self.let("const auto", spelling.format(*args))

        with self.block("EACH"):
            self.line(*(f"{y}.v[j] = {x};" for y, x in zip(results, formula.fold(spell).split(), strict=True)))
        return results

    def launch(self, program: Program, threads: int, rows: int = 1, *, pointwise: bool = False) -> None:
        """The grid has `rows` times as many threads, which `block.y` tells apart."""
        written, read = self._tensors
        pointer = "*" if pointwise else "* __restrict__"
        parameters = (
            *(f"{tensor.buffer.number_type}{pointer} {name}" for name, tensor in written),
            *(f"const {tensor.buffer.number_type}{pointer} {name}" for name, tensor in read),
            *(f"{'float' if isinstance(x, float) else 'int'} n{at}" for at, x in enumerate(self._numbers)),
        )
        head = f"INLINE void work(Block block, {', '.join(parameters)}) {{"
        body = [f"#define LANES {self.lanes}", f"#define BOUNDS {self._bounds}", _PRELUDE, head, *self._lines, "}"]
        work = Compiled("\n".join(body), parameters, (-(-threads // THREADS), rows), self._numbers)
        program.launches.append(Launch(work, [tensor for _, tensor in written + read], len(written), pointwise))
