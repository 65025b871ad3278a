"""pycaffe's blobs."""

import math
import operator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from caffepy.errors import InputError
from caffepy.storage import Floats, Shape, Storage, Weights

__all__ = ["UNSHAPED", "Blob", "Floats", "Parameter", "Shape", "Storage", "Weights", "shape_fault"]

UNSHAPED = (0,)
"""The shape of a blob that has not been given one."""
MOST_AXES = 32
MOST_ELEMENTS = 2**31 - 1


def shape_fault(shape: Shape) -> str:
    """Why no blob can have this shape, or nothing if one can. The limits are Caffe's."""
    if len(shape) > MOST_AXES:
        return f"has more than {MOST_AXES} axes"
    if (least := min(shape, default=1)) < 0:
        return "has a negative size"
    if least < 1 and math.prod(filter(None, shape)) > MOST_ELEMENTS:  # Its strides could overflow.
        return f"is empty, but its other axes make more than {MOST_ELEMENTS} elements"
    return f"has more than {MOST_ELEMENTS} elements" if math.prod(shape) > MOST_ELEMENTS else ""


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

    def read(self) -> Floats:
        """For caffepy's own use: the values as they were last stored, not to be changed."""
        return self.storage.read(self.shape)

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
            self.shape, self.storage.mask = shape, None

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

    def _small(self, threshold: float, start_index: int, count: int) -> tuple[Floats, NDArray[np.bool_]]:
        if not 0 <= start_index <= start_index + count <= self.count:
            raise InputError(f"{count} values from index {start_index} lie outside a blob of {self.count}")
        part = self.data.reshape(-1)[start_index:][: count or None]
        return part, np.abs(part) <= threshold

    def zerout(self, threshold: float, start_index: int = 0, count: int = 0) -> None:
        """Zero the values with |x| <= threshold, among `count` of the flat array. A count of 0 means the rest."""
        part, small = self._small(threshold, start_index, count)
        part[small] = 0

    def count_zero(self, threshold: float = 0, start_index: int = 0, count: int = 0) -> int:
        """How many values `zerout` would leave zero."""
        return int(np.count_nonzero(self._small(threshold, start_index, count)[1]))

    @property
    def connectivity(self) -> NDArray[np.bool_] | None:
        """A copy of the mask, if there is one. Solvers hold a parameter at zero where that is false."""
        return self.storage.mask.read(self.shape) != 0 if self.storage.mask else None

    @connectivity.setter
    def connectivity(self, alive: ArrayLike | None) -> None:
        if alive is None:
            self.storage.mask = None
            return
        if np.shape(alive) != self.shape:
            raise InputError(f"a blob of shape {self.shape} cannot take a mask of shape {np.shape(alive)}")
        self.storage.mask = self.storage.mask or Storage()
        self.storage.mask.view(self.shape)[...] = np.asarray(alive, np.bool_)
        self.mask_data()
        self.mask_diff()

    def count_zero_connectivity(self) -> int:
        return 0 if (alive := self.connectivity) is None else self.count - int(np.count_nonzero(alive))

    def mask_data(self) -> None:
        if (alive := self.connectivity) is not None:
            np.copyto(self.data, 0, where=~alive)

    def mask_diff(self) -> None:
        if (alive := self.connectivity) is not None:
            np.copyto(self.diff, 0, where=~alive)

    def __deepcopy__(self, memo: object) -> "Blob":
        copy = Blob(self.shape)
        copy.connectivity = self.connectivity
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
