"""Random numbers."""

from caffepy.backends.cpu.jit.builder import Builder
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer
from caffepy.graph.ops.leaves import SEED_SIZE, random_bits

BLOCK = 4096


@Kernel
def uniform(k: Builder, seed: Pointer, out: Pointer, count: Int) -> None:
    """One block."""
    words = [k.splat(seed + at).bits() for at in range(SEED_SIZE)]
    first = k.item * BLOCK
    for at, room in k.vectors((count - first).at_most(BLOCK)):
        bits = random_bits(words, k.lanes_of(first + at) + k.lane_numbers())
        k.store(out + first + at, bits.to_floats(k.lanes) * 2.0**-24, room)
