"""Makes a new input size cheap. `graph.sizes` explains the tapes."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, Self, TypeVar

from caffepy.blob import Shape
from caffepy.errors import Error
from caffepy.graph.sizes import Resolve, Tape, Unrecordable

_MOST_TAPES = 24


class Resizable(Protocol):
    def resized(self, resolve: Resolve) -> Self: ...


T = TypeVar("T", bound=Resizable)


class Planner(Generic[T]):
    """Calls `plan` for the first shapes. Once sizes vary it does so on a tape, which then serves further sizes."""

    def __init__(self, plan: Callable[[Sequence[Shape]], T]) -> None:
        self._plan = plan
        self._first: Sequence[Shape] | None = None
        self._varying: list[tuple[int, int]] = []
        self._tapes: list[tuple[float, Tape, T]] = []
        """Each with the scale of the sizes that it was recorded at, since sizes like those are likely to fit it."""
        self._recordable = True

    def __call__(self, shapes: Sequence[Shape]) -> T:
        first = self._first = self._first or shapes
        if not self._recordable or first == shapes or [*map(len, first)] != [*map(len, shapes)]:
            return self._plan(shapes)
        self._note_varying(first, shapes)
        numbers = [shapes[at][axis] for at, axis in self._varying]
        scale = math.log1p(math.prod(numbers))
        for _, tape, general in sorted(self._tapes, key=lambda entry: abs(entry[0] - scale)):
            if resolve := tape.replay(numbers):
                return general.resized(resolve)
        return (len(self._tapes) < _MOST_TAPES and self._record(shapes, numbers)) or self._plan(shapes)

    def _note_varying(self, first: Sequence[Shape], shapes: Sequence[Shape]) -> None:
        changed = {
            (at, other)
            for at, shape in enumerate(shapes)
            for axis, size in enumerate(shape)
            if size != first[at][axis]
            for other in ([axis] if axis < 2 else range(2, len(shape)))  # If the height varies, so will the width.
        }
        if not changed.issubset(self._varying):
            self._varying, self._tapes = sorted(changed.union(self._varying)), []

    def _record(self, shapes: Sequence[Shape], numbers: list[int]) -> T | None:
        general_shapes = [list(shape) for shape in shapes]
        try:
            with Tape(numbers) as tape:
                for (at, axis), size in zip(self._varying, tape.inputs, strict=True):
                    general_shapes[at][axis] = size
                general = self._plan([tuple(shape) for shape in general_shapes])
        except (Unrecordable, TypeError, AttributeError, Error):
            planned = self._plan(shapes)  # If the sizes are at fault, this says so.
            self._recordable = False
            return planned
        self._tapes.append((math.log1p(math.prod(numbers)), tape, general))
        resolve = tape.replay(numbers)
        return general.resized(resolve) if resolve else None
