"""bfloat16, two to a 32-bit word."""

from caffepy.backends.cpu.jit.builder import Builder
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer


@Kernel
def pair(
    k: Builder, x: Pointer, x_stride: Int, out: Pointer, channels: Int, pixels: Int, block: Int, moves: Int
) -> None:
    """The channels of a block of pixels. Unless it `moves`, every block has the first one's place."""
    words, first = (channels + 1) >> 1, k.item * block * moves
    for pixel in k.range(first, first + (pixels - k.item * block).at_most(block)):
        for word, room in k.vectors(words):
            low, high = (k.load(x + pixel * x_stride + at, channels - at) for at in (word * 2, word * 2 + k.lanes))
            k.store(out + pixel * words + word, low.paired(high), room)
