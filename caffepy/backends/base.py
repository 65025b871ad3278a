"""What a net expects of a back end."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

from caffepy.graph.core import Array, Shape, Value
from caffepy.graph.sizes import Resolve
from caffepy.storage import Floats, Storage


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
    """One that works on the host's arrays. Its plans may share memory, so only one of them runs at a time."""

    def compile(self, outputs: Sequence[Value]) -> Plan: ...

    def weights_changed(self) -> None:
        """Some stored source may have a new version."""


class Pass(Protocol):
    """A plan that is tied to the storages which it writes, and to those which its Inputs have as keys."""

    def __call__(self, copies: Mapping[Storage, Storage]) -> dict[Storage, Array]:
        """Reads a copy in place of a storage where there is one. Returns the results that it has not stored."""

    def resized(self, resolve: Resolve) -> "Pass": ...


class DeviceBackend(ABC):
    """One with memory of its own, where values stay until the host asks their storage for them."""

    @abstractmethod
    def compile(self, writes: Mapping[Storage, Value]) -> Pass:
        """A storage may be both read and written. The pass returns only results whose shapes depend on the data."""

    @abstractmethod
    def weights_changed(self) -> None: ...

    @abstractmethod
    def copy(self, source: Storage, target: Storage, shape: Shape) -> None: ...

    @abstractmethod
    def ship(self, values: Floats) -> Floats:
        """The same values, sent ahead for `Storage.fill`. Any thread may call it while a pass runs."""

    @abstractmethod
    def wait(self) -> None:
        """Until the device has done all that it was given."""
