"""The memory behind blobs.

pycaffe hands out writable views of its memory. To skip work safely, a net has to know which
views users still hold, so each view is tied to a lease whose end can be observed.
"""

import math
import weakref
from collections.abc import Callable, Collection
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
Floats = NDArray[np.float32]

_ALIGNMENT = 64


class _Lease:
    """The base of every view that users get, slices of views included."""

    def __init__(self, memory: Floats, interface: dict[str, object]) -> None:
        self.memory = memory
        self.__array_interface__ = interface


class Observer(Protocol):
    def before_access(self, storage: "Storage") -> None:
        """Called before a user gets to read or change the storage."""


class Mirror(Protocol):
    """A storage's copy on a device."""

    def update_host(self, storage: "Storage", writing: bool) -> None:
        """Bring back what only the device has. If the host is `writing`, the device's copy goes stale."""


class Shipped(np.ndarray[Shape, np.dtype[np.float32]]):
    """A read-only array that has been sent ahead to a device. Its views and copies have not."""

    deliver: Callable[["Storage"], None] | None = None


class Storage:
    """Memory that is allocated on first use and only grows. Several blobs may share it."""

    def __init__(self) -> None:
        self.observers: list[weakref.ref[Observer]] = []
        self.keeper: Observer | None = None
        """An observer that nothing else keeps alive."""
        self.mirror: Mirror | None = None
        self.mask: Storage | None = None
        """A blob's connectivity, as ones and zeros."""
        self.memory: Floats = np.zeros(0, np.float32)
        """All of it, as the host has it. Only a mirror has a use for that."""
        self._view = self.memory
        self._lease: weakref.ref[_Lease] | None = None
        self._interface: dict[str, object] = {}
        """The view's, once it has been lent, since NumPy is slow to describe an array."""

    def reserve(self, shape: Shape) -> Floats:
        """The host's memory in this shape, even if a device has newer values."""
        if self._view.shape != shape:
            count = math.prod(shape)
            if count > self.memory.size:
                block = np.zeros(count + _ALIGNMENT // 4, np.float32)
                self.memory = block[-block.ctypes.data % _ALIGNMENT // 4 :][:count]
                self._lease = None
            self._view, self._interface = self.memory[:count].reshape(shape), {}
        return self._view

    def view(self, shape: Shape) -> Floats:
        """For caffepy's own use: no observer is told of the access."""
        if self.mirror:
            self.mirror.update_host(self, writing=True)
        return self.reserve(shape)

    def read(self, shape: Shape) -> Floats:
        """As `view`, for those who will not write."""
        if self.mirror:
            self.mirror.update_host(self, writing=False)
        return self.reserve(shape)

    def fill(self, shape: Shape, values: NDArray[np.generic]) -> None:
        if isinstance(values, Shipped) and values.deliver and values.shape == shape and not self.lent:
            values.deliver(self)
        else:
            self.view(shape)[...] = values

    def move_to(self, memory: Floats) -> None:
        """Only while it is not lent."""
        memory[...] = self.memory
        self.memory, self._view, self._interface = memory, memory[: self._view.size].reshape(self._view.shape), {}

    def lend(self, shape: Shape) -> Floats:
        """A view for a user."""
        self.announce()
        view = self.view(shape)
        self._interface = self._interface or view.__array_interface__
        if lease := self._lease and self._lease():
            lease.__array_interface__ = self._interface
        else:
            self._lease = weakref.ref(lease := _Lease(self.memory, self._interface))
        return np.asarray(lease)

    def announce(self) -> None:
        for reference in self.observers:
            if (observer := reference()) is not None:
                observer.before_access(self)

    def observe(self, observer: Observer) -> None:
        self.observers = [*(other for other in self.observers if other() is not None), weakref.ref(observer)]

    @property
    def held(self) -> Floats:
        """In the shape that it last had."""
        return self.view(self._view.shape)

    @property
    def lent(self) -> bool:
        """Whether a user still holds a view."""
        return self._lease is not None and self._lease() is not None


class Weights(Storage):
    """The storage of a parameter. Its version changes whenever its values may have."""

    activity: ClassVar[int] = 0
    """Counts the accesses to all weights, so that a net can tell at a glance that there was none."""

    def __init__(self, filler: Callable[[Floats], None]) -> None:
        super().__init__()
        self.version = 0
        self.loads = 0
        """How often it has been replaced as a whole."""
        self.suspect = False
        self._filler: Callable[[Floats], None] | None = filler
        self._checked_copy: bytearray | None = None

    def reserve(self, shape: Shape) -> Floats:
        view = super().reserve(shape)
        if self._filler is not None:  # Filling waits until now because most weights are loaded instead.
            filler, self._filler = self._filler, None
            filler(view.reshape(-1))
        return view

    def lend(self, shape: Shape) -> Floats:
        view = super().lend(shape)
        self.suspect = True
        Weights.activity += 1
        return view

    @staticmethod
    def about_to_change(changing: Collection["Weights"]) -> None:
        """For writers inside caffepy. Each observer is told once, of one of them."""
        concerned = {reference(): weights for weights in changing for reference in weights.observers}
        for observer, weights in concerned.items():
            if observer is not None:
                observer.before_access(weights)
        for weights in changing:
            weights._checked_copy = None
            weights.version += 1
        Weights.activity += len(changing)

    def assign(self, values: NDArray[np.floating]) -> None:
        Weights.about_to_change([self])
        self._filler = None
        self.loads += 1
        with np.errstate(over="ignore"):
            self.view(values.shape)[...] = values

    def settle(self) -> None:
        """Account in the version for whatever users wrote through their views."""
        self.suspect = self.lent
        if self._checked_copy is None or self._checked_copy != self.memory.data.cast("B"):
            self.version += 1
            Weights.activity += 1
            self._checked_copy = bytearray(self.memory.data) if self.suspect else None
        elif not self.suspect:
            self._checked_copy = None
