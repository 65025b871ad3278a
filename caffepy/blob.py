"""Blobs, and the memory behind them.

pycaffe hands out writable views of its memory. To skip work safely, a net has to know which
views users still hold, so each view is tied to a lease whose end can be observed.
"""

import math
import operator
import weakref
from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from caffepy.errors import InputError

Shape = tuple[int, ...]
Floats = NDArray[np.float32]

UNSHAPED = (0,)
"""The shape of a blob that has not been given one."""
MOST_AXES = 32
MOST_ELEMENTS = 2**31 - 1
_ALIGNMENT = 64


def shape_fault(shape: Shape) -> str:
    """Why no blob can have this shape, or nothing if one can. The limits are Caffe's."""
    if len(shape) > MOST_AXES:
        return f"has more than {MOST_AXES} axes"
    if min(shape, default=0) < 0:
        return "has a negative size"
    return f"has more than {MOST_ELEMENTS} elements" if math.prod(shape) > MOST_ELEMENTS else ""


class _Lease:
    """The base of every view that users get, slices of views included."""

    def __init__(self, memory: Floats) -> None:
        self.memory = memory
        self.__array_interface__ = memory.__array_interface__


class Observer(Protocol):
    def before_access(self, storage: "Storage") -> None:
        """Called before a user gets to read or change the storage."""


class Storage:
    """Memory that is allocated on first use and only grows. Several blobs may share it."""

    def __init__(self) -> None:
        self.observers: list[weakref.ref[Observer]] = []
        self._memory: Floats = np.zeros(0, np.float32)
        self._view = self._memory
        self._lease: weakref.ref[_Lease] | None = None

    def view(self, shape: Shape) -> Floats:
        """For caffepy's own use: nobody is told of the access."""
        if self._view.shape != shape:
            count = math.prod(shape)
            if count > self._memory.size:
                block = np.zeros(count + _ALIGNMENT // 4, np.float32)
                self._memory = block[-block.ctypes.data % _ALIGNMENT // 4 :][:count]
                self._lease = None
            self._view = self._memory[:count].reshape(shape)
        return self._view

    def lend(self, shape: Shape) -> Floats:
        """A view for a user."""
        self.announce()
        count = self.view(shape).size
        lease = self._lease and self._lease()
        if lease is None:
            lease = _Lease(self._memory)
            self._lease = weakref.ref(lease)
        return np.asarray(lease)[:count].reshape(shape)

    def announce(self) -> None:
        for reference in self.observers:
            if (observer := reference()) is not None:
                observer.before_access(self)

    def observe(self, observer: Observer) -> None:
        self.observers = [*(other for other in self.observers if other() is not None), weakref.ref(observer)]

    @property
    def held(self) -> Floats:
        """In the shape that it last had."""
        return self._view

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
        self.suspect = False
        self._filler: Callable[[Floats], None] | None = filler
        self._checked_copy: bytearray | None = None

    def view(self, shape: Shape) -> Floats:
        view = super().view(shape)
        if self._filler is not None:  # Filling waits until now because most weights are loaded instead.
            filler, self._filler = self._filler, None
            filler(view.reshape(-1))
        return view

    def lend(self, shape: Shape) -> Floats:
        view = super().lend(shape)
        self.suspect = True
        Weights.activity += 1
        return view

    def about_to_change(self) -> None:
        """For writers inside caffepy."""
        self.announce()
        self._checked_copy = None
        self.version += 1
        Weights.activity += 1

    def assign(self, values: NDArray[np.floating]) -> None:
        self.about_to_change()
        self._filler = None
        with np.errstate(over="ignore"):
            self.view(values.shape)[...] = values

    def settle(self) -> None:
        """Account in the version for whatever users wrote through their views."""
        self.suspect = self.lent
        if self._checked_copy is None or self._checked_copy != self._memory.data.cast("B"):
            self.version += 1
            Weights.activity += 1
            self._checked_copy = bytearray(self._memory.data) if self.suspect else None
        elif not self.suspect:
            self._checked_copy = None


class Blob:
    """An array of values and one of gradients, as in pycaffe."""

    def __init__(self, shape: Shape, storage: Storage | None = None) -> None:
        self.shape = shape
        self.storage = storage or Storage()
        self.diff_storage = Storage()

    @property
    def data(self) -> Floats:
        return self.storage.lend(self.shape)

    @data.setter
    def data(self, values: NDArray[np.floating]) -> None:
        self.data[...] = values

    @property
    def diff(self) -> Floats:
        return self.diff_storage.lend(self.shape)

    @diff.setter
    def diff(self, values: NDArray[np.floating]) -> None:
        self.diff[...] = values

    def reshape(self, *sizes: int) -> None:
        """Change the shape. The blobs that depend on this one follow at the next pass, or at `Net.reshape`."""
        try:
            shape = tuple(map(operator.index, sizes))
        except TypeError:
            raise InputError(f"reshape takes whole numbers, as in reshape(*array.shape), but got {sizes}") from None
        if fault := shape_fault(shape):
            raise InputError(f"the shape {shape} {fault}")
        if shape != self.shape:
            self.storage.announce()
            self.shape = shape

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def _legacy_size(self, axis: int) -> int:
        if len(self.shape) > 4:
            raise InputError(f"a blob of shape {self.shape} has no num, channels, height or width", help="use .shape")
        return (*self.shape, 1, 1, 1, 1)[axis]

    @property
    def num(self) -> int:
        return self._legacy_size(0)

    @property
    def channels(self) -> int:
        return self._legacy_size(1)

    @property
    def height(self) -> int:
        return self._legacy_size(2)

    @property
    def width(self) -> int:
        return self._legacy_size(3)

    def __deepcopy__(self, memo: object) -> "Blob":
        copy = Blob(self.shape)
        copy.data, copy.diff = self.data, self.diff
        return copy

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.shape}>"


class Parameter(Blob):
    """A blob that belongs to a layer."""

    storage: Weights

    def reshape(self, *sizes: int) -> None:
        if sizes != self.shape:
            raise InputError(
                f"a parameter of shape {self.shape} cannot become {sizes}", help="change the layer in the prototxt"
            )

    def share(self, owner: "Parameter") -> None:
        self.storage = owner.storage
        self.diff_storage = owner.diff_storage
