"""Planning once for many input sizes.

Tracing and lowering a net takes far longer than the arithmetic on sizes within them. So they can
be run on `Size` objects in place of integers: a `Tape` records the arithmetic, and the outcome of
every comparison. Replayed for other sizes with the same outcomes, it gives exactly the numbers
that planning afresh would. Code that needs a true integer raises `Unrecordable`, and is then
simply run afresh for each size; so code that knows nothing of tapes is never wrong, only slower.
"""

import operator
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, NoReturn, Self, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
Resolve = Callable[[Iterable[Any]], tuple[Any, ...]]
"""Replaces the Sizes among some items by their values. Without a tape it is just `tuple`."""


class Unrecordable(Exception):
    pass


class _Diverged(Exception):
    pass


class _Recording(threading.local):
    tape: "Tape | None" = None


_recording = _Recording()


def _arithmetic(function: Callable[[Any, Any], Any], neutral: int | None = None, swap: bool = False) -> Any:
    def method(self: "Size", other: Any) -> Any:
        if not isinstance(other, Size | int | float):
            return NotImplemented
        if type(other) is int and other == neutral:
            return self
        return self.tape.apply(function, *((other, self) if swap else (self, other)))

    return method


def _comparison(function: Callable[[Any, Any], bool]) -> Any:
    def method(self: "Size", other: Any) -> Any:
        if not isinstance(other, Size | int | float):
            return NotImplemented
        return function(0, 0) if other is self else self.tape.decide(self.tape.apply(function, self, other))

    return method


class Size:
    """It hashes by identity, so that a cache never answers for it with the result for a plain number."""

    __slots__ = ("_tape", "slot")

    def __init__(self, tape: "Tape", slot: int) -> None:
        self._tape = weakref.ref(tape)  # Sizes linger as keys of caches, and a tape holds weights.
        self.slot = slot

    @property
    def tape(self) -> "Tape":
        if (tape := self._tape()) is None:
            raise Unrecordable
        return tape

    __add__ = __radd__ = _arithmetic(operator.add, 0)
    __mul__ = __rmul__ = _arithmetic(operator.mul, 1)
    __sub__, __rsub__ = _arithmetic(operator.sub, 0), _arithmetic(operator.sub, swap=True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, 1), _arithmetic(operator.floordiv, swap=True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, swap=True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, swap=True)
    __eq__, __ne__, __lt__ = map(_comparison, (operator.eq, operator.ne, operator.lt))
    __le__, __gt__, __ge__ = map(_comparison, (operator.le, operator.gt, operator.ge))
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self, *ignored: Any, **too: Any) -> NoReturn:
        raise Unrecordable

    __float__ = __array__ = __repr__ = __index__


def _expect(found: Any, expected: Any) -> None:
    if found != expected:
        raise _Diverged


def _holds_size(item: Any) -> bool:
    return isinstance(item, Size) or (isinstance(item, tuple) and any(map(_holds_size, item)))


def _tuple_maker(kind: type) -> Callable[..., Any]:
    return (lambda *items: items) if kind is tuple else kind


class Tape:
    """A context manager: record inside it, and replay afterwards."""

    replays = True
    """False for one that only reads the arithmetic, and so minds no work that holds on to sizes."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self.inputs = [cast(int, Size(self, slot)) for slot in range(len(numbers))]
        self._values: list[Any] = list(numbers)
        self._steps: list[tuple[int, Callable[..., Any], Callable[[list[Any]], Sequence[Any]]]] = []
        self._results: dict[tuple[Any, ...], Size] = {}
        self._literals: dict[tuple[type, float], int] = {}

    def __enter__(self) -> Self:
        _recording.tape = self
        return self

    def __exit__(self, *exception: object) -> None:
        _recording.tape = None
        self._results.clear()

    def _slot(self, item: Any) -> int:
        if isinstance(item, Size):
            return item.slot
        if _holds_size(item):
            return self.apply(_tuple_maker(type(item)), *item).slot
        slot = len(self._values)
        if isinstance(item, int | float):
            slot = self._literals.setdefault((type(item), item), slot)
        self._values += [item] * (slot == len(self._values))
        return slot

    def apply(self, function: Callable[..., Any], *args: Any) -> Size:
        if _recording.tape is not self:
            raise Unrecordable
        slots = tuple(map(self._slot, args))
        if (function, slots) not in self._results:
            pick = operator.itemgetter(*slots) if len(slots) > 1 else operator.itemgetter(slice(slots[0], slots[0] + 1))
            _recording.tape = None
            try:
                self._values.append(function(*pick(self._values)))
            finally:
                _recording.tape = self
            self._steps.append((len(self._values) - 1, function, pick))
            self._results[function, slots] = Size(self, len(self._values) - 1)
        return self._results[function, slots]

    def decide(self, result: Size) -> Any:
        """Its value, which a replay has to arrive at too."""
        self.apply(_expect, result, self._values[result.slot])
        return self._values[result.slot]

    def replay(self, numbers: Sequence[int]) -> Resolve | None:
        """None if these numbers would take another path. The function keeps the opaque results alive."""
        values = [*numbers, *self._values[len(numbers) :]]
        try:
            for slot, function, pick in self._steps:
                values[slot] = function(*pick(values))
        except _Diverged:
            return None
        return lambda items: tuple([values[item.slot] if type(item) is Size else item for item in items])


def opaque(function: F) -> F:
    """A tape records the call of this pure function, not its inside, so its comparisons do not split plans."""

    @wraps(function)
    def call(*args: Any) -> Any:
        tape = _recording.tape
        return tape.apply(function, *args) if tape and _holds_size(args) else function(*args)

    return cast(F, call)


T = TypeVar("T")


def decided(result: T) -> T:
    """An opaque result as a plain value. Sizes that lead to another get another tape."""
    return cast(T, result.tape.decide(result)) if isinstance(result, Size) else result


def refuse_recording() -> None:
    """For work that holds on to sizes where a replay cannot replace them."""
    if _recording.tape and _recording.tape.replays:
        raise Unrecordable


least, most = opaque(min), opaque(max)


nth = opaque(tuple.__getitem__)
"""For the tuple that an opaque function gives."""
