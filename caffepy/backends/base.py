"""What a net expects of a back end."""

from collections.abc import Sequence
from typing import Protocol

from caffepy.graph.core import Array, Value
from caffepy.graph.sizes import Resolve


class Plan(Protocol):
    inputs: list[Value]
    """The Input values that it reads."""

    def run(self, inputs: Sequence[Array], outputs: list[Array]) -> None:
        """Fill the outputs. All arrays are float32, C-contiguous and distinct, except that a result of
        `ops.Simultaneous` may replace one of its inputs.

        The entry of an output whose shape depends on the data is replaced instead.
        """

    def resized(self, resolve: Resolve) -> "Plan":
        """A plan that was compiled on a tape cannot run itself, but gives one for each replay."""


class Backend(Protocol):
    """Its plans may share memory, so only one of them runs at a time."""

    def compile(self, outputs: Sequence[Value]) -> Plan: ...

    def weights_changed(self) -> None:
        """Some stored source may have a new version."""
