"""Kernels whose data says where to look, and random numbers. No index can take them out of bounds."""

import math
from collections.abc import Callable

from caffepy.backends.cuda.kernels import strided
from caffepy.backends.cuda.kernels.source import Source
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Tensor, natural
from caffepy.graph import expr
from caffepy.graph.core import Shape
from caffepy.graph.ops.leaves import SEED_SIZE, random_bits

_SCATTERING_THREADS = 256
"""For each processor."""


def own_index(k: Source, shape: Shape, order: Shape | None = None) -> list[str]:
    """Neighbouring threads get neighbours in that order of the axes."""
    inwards = (order or natural(len(shape)))[::-1]
    index = k.unravel(k.thread(math.prod(shape)), [shape[axis] for axis in inwards])
    return [index[inwards.index(axis)] for axis in range(len(shape))]


def replaced(index: list[str], axis: int, at: str) -> list[str]:
    return [*index[:axis], at, *index[axis + 1 :]]


def _whole(k: Source, address: str, size: int) -> str:
    """An index. A negative one counts from the end, as in the array definitions."""
    limit = k.number(size)
    given = k.let("const int", f"int(fminf(fmaxf(widen(*({address})), -2e9f), 2147483520.f))")
    return k.let("const int", f"min(max({given} < 0 ? {given} + {limit} : {given}, 0), {limit} - 1)")


def gather(program: Program, axis: int, x: Tensor, indices: Tensor, out: Tensor) -> None:
    k = Source()
    index = own_index(k, out.shape, out.order)
    at = _whole(k, k.access(indices.broadcast(out.shape)).at(index), x.shape[axis])
    k.line(k.access(out, written=True).store(index, k.access(x).load(replaced(index, axis, at))))
    k.launch(program, out.size)


def scatter_add(program: Program, axis: int, x: Tensor, indices: Tensor, out: Tensor) -> None:
    """Each target belongs to one thread, which adds to it in order. So there are no atomics, and results repeat."""
    strided.elementwise(program, expr.ZERO, [], out)
    lines = out.size // out.shape[axis]
    owners = 1 << (min(out.shape[axis], -(-_SCATTERING_THREADS * program.processors // lines)).bit_length() - 1)
    k = Source()
    index = own_index(k, (*out.shape[:axis], owners, *out.shape[axis + 1 :]))
    target, source, chooser = k.access(out, written=True), k.access(x), k.access(indices.broadcast(x.shape))
    k.access(out)
    with k.block(f"for (int i = 0; i < {k.number(x.shape[axis])}; ++i)"):
        at = _whole(k, chooser.at(replaced(index, axis, "i")), out.shape[axis])
        k.line(f"if (({at} & {k.number(owners - 1)}) == {index[axis]})")
        k.line(f"*({target.at(replaced(index, axis, at))}) += widen(*({source.at(replaced(index, axis, 'i'))}));")
    k.launch(program, lines * owners)


def scatter(program: Program, axis: int, x: Tensor, indices: Tensor, out: Tensor) -> None:
    """First each target learns the latest value that is meant for it, by an atomic maximum, whose result repeats."""
    latest = program.temporary(out.shape, out.order)
    strided.elementwise(program, expr.ZERO, [], latest)
    k = Source()
    index = own_index(k, x.shape, x.order)
    target, given = k.access(latest, written=True), k.access(indices).at(index)
    k.access(latest)
    place = target.at(replaced(index, axis, _whole(k, given, out.shape[axis])))
    k.line(f"if (widen(*({given})) >= 0) atomicMax(reinterpret_cast<int*>({place}), {index[axis]} + 1);")
    k.launch(program, x.size)
    k = Source()
    index = own_index(k, out.shape, out.order)
    at = k.let("const int", f"int(__float_as_uint(*({k.access(latest).at(index)}))) - 1")
    value = k.let("const Lanes", f"{at} < 0 ? splat(0) : {k.access(x).load(replaced(index, axis, at))}")
    k.line(k.access(out, written=True).store(index, value))
    k.launch(program, out.size)


def _operator(symbol: str) -> Callable[["_Word", "_Word | int"], "_Word"]:
    def apply(self: "_Word", other: "_Word | int") -> "_Word":
        return _Word(self.k, f"{self.name} {symbol} {other.name if isinstance(other, _Word) else f'{other}u'}")

    return apply


class _Word:
    """32 bits in a kernel, on which the hash that defines random numbers prints itself."""

    def __init__(self, k: Source, value: str) -> None:
        self.k, self.name = k, k.let("const unsigned", value)

    __add__, __mul__, __xor__, __and__, __rshift__ = map(_operator, ("+", "*", "^", "&", ">>"))


def uniform(program: Program, seed: Tensor, out: Tensor) -> None:
    """Both are dense."""
    k = Source()
    thread, words = k.thread(out.size), k.access(seed).pointer
    bits = random_bits([_Word(k, f"__float_as_uint({words}[{at}])") for at in range(SEED_SIZE)], _Word(k, thread))
    k.line(f"{k.access(out, written=True).pointer}[{thread}] = {bits.name} * {2.0**-24}f;")
    k.launch(program, out.size)
