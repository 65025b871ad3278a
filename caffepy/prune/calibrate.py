"""Refits a pruned net layer by layer, so that each makes up for what it lost and for the errors before it."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from caffepy.blob import Blob, Floats, Storage
from caffepy.errors import InputError
from caffepy.net import Net
from caffepy.prune import masks, products, sensitivity
from caffepy.prune.masks import Mask
from caffepy.prune.model import LINEAR, Model, filters
from caffepy.prune.patches import channel_axis, patches
from caffepy.prune.refit import Chooser, Equations, Metric
from caffepy.prune.sparse import Pattern, Rule, Sparsity

Batch = Mapping[str, Floats]

_GATHERED_AT_ONCE = 2**22
_BACKWARD_SHARE = 4
"""One in so many batches also runs backward."""
_LEAST_ROWS = 2**15
_ROWS_PER_UNKNOWN = 6
_MOST_UNKNOWNS = 10_000
"""Of a layer whose Gram matrix is formed. A wider one gets fewer rows than would make that worthwhile."""


class _Front(NamedTuple):
    """All batches, run up to a layer: for each the blobs that later layers read. Every layer thus runs only once."""

    net: Net
    at: int
    batches: Sequence[Mapping[Blob, Floats]]

    @staticmethod
    def start(net: Net, batches: Sequence[Batch]) -> "_Front":
        return _Front(net, 0, [{net.blobs[name]: x for name, x in batch.items()} for batch in batches])

    def advanced(self, stop: int) -> "_Front":
        """To just before that layer. The tops of the one before it are kept too."""
        nodes = self.net.structure.nodes
        if stop == self.at:
            return self
        needed = {blob for node in nodes[stop:] for blob in node.bottoms}.union(nodes[stop - 1].tops)
        made = {blob for node in nodes[self.at : stop] if not node.is_input for blob in node.tops} & needed
        read = {blob for node in nodes[self.at : stop] for blob in (*node.bottoms, *node.tops)}
        batches = []
        for held in self.batches:
            for blob in read.intersection(held):
                blob.reshape(*held[blob].shape)
                blob.storage.fill(blob.shape, held[blob])
            self.net.engine.forward(range(self.at, stop), [blob.storage for blob in made], only_wanted=True)
            copies: dict[Storage, Floats] = {}
            batch = {blob: x for blob, x in held.items() if blob in needed}
            for blob in made:
                if blob.storage not in copies:
                    copies[blob.storage] = blob.read().copy()
                batch[blob] = copies[blob.storage].reshape(blob.shape)
            batches.append(batch)
        return _Front(self.net, stop, batches)


class Calibration(NamedTuple):
    original: Net
    working: Net
    """Of the pruned model's shapes, but with no weight zeroed yet. Its layers are refitted in turn."""
    pruned: Model
    """It gets the new weights."""
    rule: Rule | None
    """That which zeroed weights, if any."""
    outputs: Mapping[str, Mask]
    """Which of the original's outputs a narrowed layer has."""
    seed: int

    def uses(self, names: Sequence[str]) -> list[list[int]]:
        """For each blob of weights among these layers that can be refitted, the places where the net uses it."""
        nodes, model = self.working.structure.nodes, self.pruned
        wanted = {model.key(name, 0) for name in names}
        found: defaultdict[Hashable, list[int]] = defaultdict(list)
        for at, node in enumerate(nodes):
            if node.layer.type in LINEAR and model.key(node.name, 0) in wanted:
                found[model.key(node.name, 0)].append(at)
        return [places for places in found.values() if len({self._form(at) for at in places}) == 1]

    def _form(self, at: int) -> Hashable:
        layer = self.working.structure.nodes[at].layer
        view = filters(layer.blobs[0].read(), layer.spec)
        return view.shape, view.strides

    def run(self, batches: Sequence[Batch], uses: Sequence[Sequence[int]], advance: Callable[[], None]) -> None:
        with np.errstate(all="ignore"), products.threaded(self.working.settings.threads) as multiply:
            share = batches[: -(-len(batches) // _BACKWARD_SHARE)]
            metrics = sensitivity.metrics(self.working, share, self.seed) if self.rule else {}
            ours, theirs = _Front.start(self.working, batches), _Front.start(self.original, batches)
            for places in uses:
                ours = ours.advanced(places[0])
                theirs = theirs.advanced(places[0] + 1)
                self._refit(places, ours, theirs, metrics.get(self.working.structure.nodes[places[0]].name), multiply)
                advance()

    def _refit(
        self, places: Sequence[int], ours: _Front, theirs: _Front, metric: Metric | None, multiply: products.Multiply
    ) -> None:
        layer = self.working.structure.nodes[places[0]].layer
        spec, parameter = layer.spec, layer.blobs[0]
        weights = parameter.read().copy()
        view = filters(weights, spec)
        unknowns = view[0, 0].size
        rows = max(_LEAST_ROWS, _ROWS_PER_UNKNOWN * unknowns) if unknowns <= _MOST_UNKNOWNS else unknowns // 2
        available = len(places) * sum(map(np.size, self._tops(places[0], theirs))) // self._width(places[0])
        equations = Equations(view.reshape(*view.shape[:2], -1), min(rows, available), multiply)
        for at in places:
            ours, theirs = ours.advanced(at), theirs.advanced(at + 1)
            self._collect(equations, at, ours, theirs, rows // len(places))
        if equations.count:
            if not equations.is_finite():
                help = "check the weights, and how the inputs are prepared"
                raise InputError(f'on the calibration data the layer "{spec.name}" meets NaN or infinity', help=help)
            kept = filters(self.pruned.weights(spec.name).reshape(weights.shape) != 0, spec)
            solved = equations.solve(_chooser(self.rule, view != 0, kept), metric)
            view[...] = solved.reshape(view.shape)
            self.pruned.replace(spec.name, 0, weights)
        parameter.storage.assign(self.pruned.weights(spec.name).reshape(weights.shape))

    def _tops(self, at: int, theirs: _Front) -> list[Floats]:
        return [batch[top] for top in self.original.structure.nodes[at].tops for batch in theirs.batches]

    def _width(self, at: int) -> int:
        layer = self.original.structure.nodes[at].layer
        return math.prod(filters(layer.blobs[0].read(), layer.spec).shape[:2])

    def _collect(self, equations: Equations, at: int, ours: _Front, theirs: _Front, rows: int) -> None:
        """A random choice of that many positions, from all batches."""
        node, random = self.working.structure.nodes[at], np.random.default_rng([self.seed, at])
        spec, blobs = node.layer.spec, node.layer.blobs
        bottoms, tops = [batch[blob] for blob in node.bottoms for batch in ours.batches], self._tops(at, theirs)
        bias = blobs[1].read() if len(blobs) > 1 else np.zeros(len(equations.weights), np.float32)
        unshared = len(blobs) > 1 and not spec.convolution_param.shared_bias
        ends = np.cumsum([0, *(y.size // self._width(at) for y in tops)])
        chosen = np.sort(random.choice(ends[-1], min(rows, ends[-1]), replace=False))
        piece = max(1, _GATHERED_AT_ONCE // equations.weights[:, 0].size)
        for x, y, first, own in zip(bottoms, tops, ends, np.split(chosen, chosen.searchsorted(ends[1:])), strict=False):
            if len(own) and spec.name in self.outputs:
                y = y.compress(self.outputs[spec.name], channel_axis(spec, x.ndim))
            if len(own) and unshared:
                y = y - bias
            for start in range(0, len(own), piece):
                inputs, outputs = patches(spec, x, y, own[start : start + piece] - first)
                equations.add(inputs, outputs if unshared else outputs - bias.reshape(len(outputs), 1, -1))


def _chooser(rule: Rule | None, present: Mask, kept: Mask) -> Chooser | None:
    """A pattern, or a count for the whole layer, leaves it free which weights go. Those that were zero stay so."""
    flat = (*kept.shape[:2], -1)
    if kept.all():
        return None
    present = present.reshape(flat)
    if isinstance(rule, Pattern):
        return lambda worth, _: masks.by_pattern((worth * present).reshape(kept.shape), *rule, axis=2).reshape(flat)
    if isinstance(rule, Sparsity) and rule.scope in ("global", "layer"):
        fraction = 1 - np.count_nonzero(kept) / kept.size
        return lambda worth, due: next(masks.by_fraction([worth * present], fraction * due))
    fixed = kept.reshape(flat)
    return lambda worth, due: fixed
