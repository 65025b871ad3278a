"""Holding a net's zeros while it trains, and caffe-jacinto's schedule for making more.

The masks themselves belong to the blobs, and every update honours them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from caffepy.blob import Parameter, Weights
from caffepy.errors import FieldError
from caffepy.net.node import Node
from caffepy.prune import masks
from caffepy.prune.model import is_prunable
from caffepy.schema import messages as pb

_OVERSHOOT, _HIGHEST_FACTOR = 0.15, 0.95


class _Filter(NamedTuple):
    name: str
    weights: Parameter
    group: int
    counted: bool
    """A classifier's is left out of the sparsity that is reported and aimed at."""


def check(options: pb.SolverParameter) -> None:
    for field in ("sparsity_target", "sparsity_start_factor", "sparsity_step_factor"):
        if options.sparse_mode and not 0 <= getattr(options, field) <= 1:
            raise FieldError(field, f"must be a fraction from 0 to 1, got {getattr(options, field):g}")
    if options.sparse_mode and options.sparsity_target and options.sparsity_step_iter < 1:
        raise FieldError("sparsity_step_iter", f"must be at least 1, got {options.sparsity_step_iter}")


def _filters(nodes: Sequence[Node]) -> Iterator[_Filter]:
    following = [node.layer.type for node in nodes[1:]]
    for node, after in zip(nodes, [*following, ""], strict=True):
        if node.layer.type == "Convolution":
            group = node.layer.spec.convolution_param.group
            yield _Filter(node.name, node.layer.blobs[0], group, after not in ("Softmax", "SoftmaxWithLoss"))


class Sparsity:
    def __init__(
        self, nodes: Sequence[Node], options: pb.SolverParameter, keep_zeros: bool, note: Callable[[str], None]
    ) -> None:
        self._options = options
        self._note = note
        self._filters = list(_filters(nodes))
        self._kept = [
            blob
            for node in nodes
            for at, blob in enumerate(node.layer.blobs)
            if keep_zeros and is_prunable(node.layer.type, at, len(blob.shape))
        ]
        self._inherited: Sequence[Parameter] = ()
        """Those that the run which it resumed was holding."""
        self._frozen_after: dict[Weights, int] = {}
        """How often each had been loaded when its mask was taken."""

    def _unfrozen(self) -> list[Parameter]:
        held = [*self._kept, *self._inherited, *(x.weights for x in self._filters if self._options.sparse_mode)]
        return [blob for blob in held if self._frozen_after.get(blob.storage) != blob.storage.loads]

    def freeze(self) -> None:
        """Before each update or snapshot, as weights may be loaded at any time. A blob of only zeros is untrained."""
        if blobs := self._unfrozen():
            for blob in blobs:
                alive = blob.read() != 0
                blob.connectivity = alive if alive.any() else ~alive
                self._frozen_after[blob.storage] = blob.storage.loads
            self._note(
                f"All zero weights of {'linear' if self._kept or self._inherited else 'convolution'} layers are frozen"
            )

    def restored(self, held: Sequence[Parameter]) -> None:
        """The masks that a snapshot brought stay as they are, until other weights are loaded."""
        self._inherited = held
        self._frozen_after = {x.storage: x.storage.loads for x in held if x.storage.mask}

    def _achieved(self) -> float:
        counted = [x.weights for x in self._filters if x.counted]
        return sum(x.count_zero_connectivity() for x in counted) / max(1, sum(x.count for x in counted))

    def _factor(self, iteration: int) -> float | None:
        """What the round at this iteration takes, if there is one. Rounds only ever stop, so counting them suffices."""
        options, interval = self._options, self._options.sparsity_step_iter
        if not (options.sparse_mode and options.sparsity_target):
            return None
        if iteration < options.sparsity_start_iter or iteration % interval:
            return None
        rounds = iteration // interval + max(0, options.sparsity_start_iter) // -interval
        terms = np.array([options.sparsity_start_factor, *[options.sparsity_step_factor] * rounds], np.float32)
        factor = float(terms.cumsum()[-1])
        return factor if factor <= np.float32(min(options.sparsity_target + _OVERSHOOT, _HIGHEST_FACTOR)) else None

    def after_update(self, iteration: int) -> bool:
        """Prune and report on schedule. Returns whether the masks changed."""
        options, factor = self._options, self._factor(iteration)
        prunes = factor is not None and (achieved := self._achieved()) < options.sparsity_target
        if factor is not None and prunes:
            self._note(
                f"Finding and applying sparsity: sparsity_target={options.sparsity_target:g} "
                f"sparsity_factor={factor:g} sparsity_achieved={achieved:g} iter={iteration}"
            )
            for own in self._filters:
                self._prune(own, factor)
            self._note("All zero weights of convolution layers are frozen")
        if options.display_sparsity > 0 and iteration % options.display_sparsity == 0:
            self._report("Sparsity after update:")
        return prunes

    def _prune(self, own: _Filter, factor: float) -> None:
        blob, options = own.weights, self._options
        self._note(f"{own.name} ni={blob.shape[1] * own.group} no={blob.shape[0]}")
        if fraction := masks.jacinto_fraction(blob.shape, own.group, factor):
            caps = options.sparsity_threshold_maxratio, options.sparsity_threshold_value_max
            blob.connectivity = masks.by_channel(blob.read(), fraction, *caps)
            self._note(f"{own.name} ZeroWeightsFraction={blob.count_zero_connectivity() / blob.count:g}")

    def finish(self) -> None:
        options = self._options
        if options.display_sparsity > 0:
            self._report("Sparsity after training:")
        if options.sparse_mode and (achieved := self._achieved()) < options.sparsity_target:
            self._note(
                f"Warning: the sparsity is {achieved:.3g}, short of the target {options.sparsity_target:g}. Either the "
                "rounds were too few, the threshold caps held them back, or too many layers are of kinds never pruned"
            )

    def _report(self, heading: str) -> None:
        counts = {
            x.name: (np.count_nonzero(x.weights.read() == 0), x.weights.count) for x in self._filters if x.counted
        }
        zeros, total = (sum(pair[at] for pair in counts.values()) for at in (0, 1))
        self._note(heading)
        self._note(f"Num Params({len(counts)}), Sparsity (zero_weights/count):")
        for name, (own, count) in sorted(counts.items()):
            self._note(f"{name}_param_0({own / count:.3g})")
        self._note(f"Total Sparsity (zero_weights/count) =  ({zeros:g}/{total:g}) {zeros / max(1, total):.3g}")
