"""What a net expects of a back end."""

from collections.abc import Sequence
from typing import Protocol

from caffepy.graph.core import Array, Value


class Plan(Protocol):
    inputs: list[Value]
    """The Input values that it reads."""

    def run(self, inputs: Sequence[Array], outputs: list[Array]) -> None:
        """Fill the outputs. All arrays are float32, C-contiguous and distinct.

        The entry of an output whose shape depends on the data is replaced instead.
        """


class Backend(Protocol):
    """Its plans may share memory, so only one of them runs at a time."""

    def compile(self, outputs: Sequence[Value]) -> Plan: ...

    def weights_changed(self) -> None:
        """Some stored source may have a new version."""
