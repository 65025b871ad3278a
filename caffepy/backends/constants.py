"""What a back end derives from weights and shapes alone, shared by all its plans."""

import weakref
from collections.abc import Callable, Hashable

import numpy as np

from caffepy.graph import ops
from caffepy.graph.core import Array, Value, evaluate, topological


def computed(constant: Value) -> Array:
    """On the host, in float32."""
    dtype = np.float64 if isinstance(constant.op, ops.Elementwise) else np.float32
    with np.errstate(over="ignore"):
        return evaluate([constant], {}, np, dtype)[0].astype(np.float32, copy=False)


def _identity(value: Value) -> Hashable:
    """Equal for constants that separate traces of a net define alike."""
    if not value.op.reads_data:
        return (value.op, *[source.shape for source in value.inputs])
    return (value.op, *map(_identity, value.inputs))


class Constant:
    """An array whose place never changes, so that plans can hold its address."""

    def __init__(self, value: Value, array: Array, fill: Callable[[Array], None]) -> None:
        self.array = array
        self._fill = fill
        leaves = topological([value], into_constants=True)
        self._sources = [leaf.op.source for leaf in leaves if isinstance(leaf.op, ops.Stored)]
        self._versions: list[int] | None = None

    def refresh(self) -> None:
        versions = [source.version for source in self._sources]
        if versions != self._versions:
            self._fill(self.array)
            self._versions = versions


class Constants:
    """A constant lives as long as some plan uses it."""

    def __init__(self, allocate: Callable[[int], Array]) -> None:
        self._allocate = allocate
        self._known: weakref.WeakValueDictionary[Hashable, Constant] = weakref.WeakValueDictionary()

    def get(self, value: Value, form: Hashable, size: int, fill: Callable[[Array], None]) -> Constant:
        """The value in one form, such as a packing for some kernel. It is filled by its first `refresh`."""
        key = (_identity(value), form)
        constant = self._known.get(key)
        if constant is None:
            constant = self._known[key] = Constant(value, self._allocate(size), fill)
        return constant
