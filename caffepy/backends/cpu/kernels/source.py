"""How the channels-last kernels find the input pixels under a window, in any number of dimensions."""

from caffepy.backends.cpu.jit.builder import Builder, select
from caffepy.backends.cpu.jit.values import Int, Pointer


class Source:
    """A row is a line of pixels along the last axis. A table gives, for each output row and each tap of the
    other axes, the offset of an input row, or a negative number in the padding. Padded pixels are read from `blank`.
    """

    def __init__(self, k: Builder) -> None:
        self._x, self._table, self._blank = k.next_pointer(), k.next_pointer(), k.next_pointer()
        self.width, self._pixel_stride, self.pad = k.next_int(), k.next_int(), k.next_int()
        self.row_taps, self.taps, self.stride, self.dilation = (k.next_int() for _ in range(4))
        self.out_width = k.next_int()

    def row(self, out_row: Int, row_tap: Int | int) -> Int:
        return self._table[out_row * self.row_taps + row_tap]

    def first_column(self, out_column: Int) -> Int:
        return out_column * self.stride - self.pad

    def column(self, column: Int) -> Int:
        """Its offset in a row, or -1 in the padding."""
        return select(column.within(self.width), column * self._pixel_stride, -1)

    def pixel(self, row: Int, column: Int, channel: Int | int = 0) -> Pointer:
        return select((row | column) >= 0, self._x + channel + (row + column), self._blank)

    def unpadded_pixel(self, row: Int, column: Int, channel: Int) -> Pointer:
        """For windows that never leave the input. It takes the column's number."""
        return self._x + channel + (row + column * self._pixel_stride)
