"""Kernels over the channels around each channel: LRN and its gradient.

They are spelt out for whole vectors of neighbours, and the compiler drops the lanes that no result needs.
"""

from collections.abc import Iterable

from caffepy.backends.cuda.kernels.pixels import Output, Pixels
from caffepy.backends.cuda.program import Program
from caffepy.backends.tensors import Tensor
from caffepy.graph import expr, ops

_Band = dict[int, str]
"""Lanes, by how many vectors they lie from the thread's own."""


class _Neighbours(Pixels):
    def __init__(self, output: Output, size: int) -> None:
        super().__init__(output)
        self._half = size // 2
        self._channels = self.k.number(output.tensor.shape[1])

    def reach(self, times: int) -> range:
        """The vectors that hold the neighbours, or for 2 those and their neighbours."""
        most = -(-times * self._half // self.k.lanes)
        return range(-most, most + 1)

    def or_zero(self, vector: int, lanes: str) -> str:
        """Zeros stand beyond the first and the last channel."""
        inside = f"unsigned({self.channel} + {vector} * LANES) < {self._channels}"
        return self.k.let("const Lanes", f"{inside} ? {lanes} : splat(0)" if vector else lanes)

    def band(self, x: Tensor, vectors: Iterable[int]) -> _Band:
        source = self.k.access(x, 1)
        indices = {at: [self.image, f"{self.channel} + {at} * LANES", *self.place] for at in vectors}
        return {at: self.or_zero(at, source.load(index)) for at, index in indices.items()}

    def squares(self, band: _Band) -> _Band:
        return {at: self.k.apply(expr.operand(0) ** 2, [x])[0] for at, x in band.items()}

    def sums(self, band: _Band, vector: int) -> str:
        total, lanes = self.k.let("Lanes", "{}"), self.k.lanes
        for lane in range(lanes):
            places = (divmod(vector * lanes + lane + step, lanes) for step in range(-self._half, self._half + 1))
            self.k.line(f"{total}.v[{lane}] = {' + '.join(f'{band[at]}.v[{j}]' for at, j in places if at in band)};")
        return total


def across_channels(program: Program, op: ops.ResponseNorm | ops.ChannelSum, x: Tensor, output: Output) -> None:
    frame = _Neighbours(output, op.size)
    values = frame.band(x, frame.reach(1))
    if isinstance(op, ops.ResponseNorm):
        formula = op.formula(expr.operand(0), expr.operand(1) * (1 / op.size))
        (result,) = frame.k.apply(formula, [values[0], frame.sums(frame.squares(values), 0)])
    else:
        result = frame.sums(values, 0)
    frame.finish(result, frame.place)
    frame.k.launch(program, frame.threads)


def norm_gradient(program: Program, op: ops.ResponseNorm, x: Tensor, upstream: Tensor, output: Output) -> None:
    """A channel's gradient is its own, scaled, less a share for each neighbour whose divisor it raises."""
    frame = _Neighbours(output, op.size)
    k, values, gradients = frame.k, frame.band(x, frame.reach(2)), frame.band(upstream, frame.reach(1))
    squares, (first, second, third) = frame.squares(values), map(expr.operand, range(3))
    base = op.bias + op.alpha / op.size * second
    scaled, shares = {}, {}
    for at, gradient in gradients.items():
        own, divisors = k.apply(expr.bundle(first * base**-op.beta, base), [gradient, frame.sums(squares, at)])
        share = k.let("Lanes", "{}")
        k.line(f"EACH {share}.v[j] = {own}.v[j] * __fdividef({values[at]}.v[j], {divisors}.v[j]);")
        scaled[at], shares[at] = own, frame.or_zero(at, share)
    formula = first - second * third * (2 * op.alpha * op.beta / op.size)
    frame.finish(k.apply(formula, [scaled[0], values[0], frame.sums(shares, 0)])[0], frame.place)
    k.launch(program, frame.threads)
