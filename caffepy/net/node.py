"""A layer in its place in a net."""

import copy
from collections.abc import Mapping, Sequence

from caffepy.blob import Blob, Storage
from caffepy.errors import Error
from caffepy.graph.core import Value
from caffepy.layers.context import LayerContext, LayerGraph
from caffepy.layers.host import Layer
from caffepy.net.wiring import Entry

UNNAMED_TOP = "(automatic)"


class Node:
    def __init__(self, entry: Entry, layer: LayerContext) -> None:
        self.name = entry.spec.name
        self.origin = entry.origin
        self.layer = layer
        self.is_input = layer.type == "Input"
        self.host: Layer | None = layer.kind.function(layer) if layer.kind.on_host else None
        self.in_graph = not (self.is_input or layer.kind.on_host)
        self.forced = False
        self._set_up = False
        self.bottoms: list[Blob] = []
        self.tops: list[Blob] = []
        self.top_names = list(entry.spec.top) or [UNNAMED_TOP] * layer.top_count
        self.loss_weights = list(entry.spec.loss_weight) or [
            float(layer.kind.loss and not at) for at in range(layer.top_count)
        ]
        self.runs_backward = False
        self.propagates: list[bool] = []
        self.final_tops: list[Blob] = []
        """Those that no later layer changes in place."""
        self.overwritten: dict[Blob, Blob] = {}
        """For a bottom that is changed in place: where its value is kept for the backward pass."""

    @property
    def loss_tops(self) -> list[Blob]:
        return [top for top, weight in zip(self.tops, self.loss_weights, strict=True) if weight]

    @property
    def computed_tops(self) -> list[Blob]:
        """Not those that the user fills, nor those that share a bottom's memory."""
        aliased = {blob.storage for blob in self.bottoms if blob not in self.tops}
        return [top for top in self.tops if self.in_graph and top.storage not in aliased]

    def trace(
        self, bottoms: Sequence[Value], weights_vary: bool = False, updated: Mapping[Storage, Value] | None = None
    ) -> LayerGraph:
        try:
            return self.layer.trace(bottoms, weights_vary, updated)
        except Error as error:
            raise self.blame(error) from None

    def _on_host(self, method: str, *arguments: object) -> None:
        try:
            getattr(self.host, method)(*arguments)
        except Error as error:
            raise self.blame(copy.copy(error)) from None
        except Exception as error:  # A Python layer's own, which keeps its type and traceback.
            error.add_note(f'in {method} of the layer "{self.name}"')
            raise

    def reshape_on_host(self) -> None:
        if not self._set_up:
            self._on_host("setup", self.bottoms, self.tops)
            self._set_up = True
        self._on_host("reshape", self.bottoms, self.tops)

    def forward_on_host(self) -> None:
        self.reshape_on_host()
        self._on_host("forward", self.bottoms, self.tops)

    def backward_on_host(self) -> None:
        if self.runs_backward:
            self._on_host("backward", self.tops, self.propagates, self.bottoms)

    def wants_gradient(self, position: int) -> bool:
        wanted = self.forced or self.layer.differentiates_frozen or bool(self.lr_mult(position))
        return wanted and position not in self.layer.statistics

    def blame(self, error: Error) -> Error:
        return self.origin.blame(self.name, error)

    def lr_mult(self, position: int) -> float:
        specs = self.layer.spec.param
        return specs[position].lr_mult if position < len(specs) else 1
