"""Kernels whose data says where to look. No index can take them out of bounds."""

from caffepy.backends.cpu.jit.builder import Builder, select
from caffepy.backends.cpu.jit.compiler import Kernel
from caffepy.backends.cpu.jit.values import Int, Pointer
from caffepy.backends.cpu.kernels.strided import Block

GATHER, ADD, PUT = "gather", "add", "put"


@Kernel
def move(k: Builder, size: Int, step: Int, *, kind: str, whole_rows: bool, outer: int) -> None:
    """Between a plain tensor and one whose rows, `size` of them and `step` apart, the indices choose.

    With `whole_rows`, the columns of both are adjacent and share their index.
    """
    block = Block(k, outer, 3)
    (plain, plain_step, plain_row), (indices, index_step, index_row), (chosen, chosen_step, _) = block.tensors

    def transfer(own: Pointer, index: Pointer, line: Pointer, room: Int | None) -> None:
        at = index.whole()
        at = at if kind == PUT else select(at < 0, at + size, at)
        with k.when(at.within(size)):
            source, target = (line + at * step, own) if kind == GATHER else (own, line + at * step)
            if whole_rows:
                value = k.load(source, room)
                k.store(target, value + k.load(target, room) if kind == ADD else value, room)
            else:
                target.store_first(source.first() + target.first() if kind == ADD else source.first())

    for row in k.range(0, block.rows):
        own, index = plain + row * plain_row, indices + row * index_row
        if whole_rows:
            for column, room in k.vectors(block.columns):
                transfer(own + column, index, chosen + column, room)
        else:
            for column in k.range(0, block.columns):
                transfer(own + column * plain_step, index + column * index_step, chosen + column * chosen_step, None)
