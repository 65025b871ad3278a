"""Which axes of a net's inputs may vary, found by trying other sizes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from caffepy.blob import Shape

Shapes = Mapping[str, Shape]
Fits = Callable[[Shapes], list[Shape]]
"""The outputs' shapes, or none if the net does not take these inputs."""
Places = list[tuple[str, int]]
"""Inputs by name, each with one of its axes."""

_SPACE = ("depth", "height", "width")
_NEIGHBOURS = 9
_MOST_BRANCHING = 3


class Dimension(NamedTuple):
    name: str
    places: Places
    other: int
    """A size that the net takes, besides the declared one."""


Freedom = list[Dimension]
"""Dimensions that are free together or not at all: a batch, or a picture's sides."""


def resized(shapes: Shapes, dimensions: Iterable[Dimension]) -> dict[str, Shape]:
    sizes = {place: dimension.other for dimension in dimensions for place in dimension.places}
    return {
        name: tuple(sizes.get((name, axis), size) for axis, size in enumerate(shape)) for name, shape in shapes.items()
    }


def as_declared(shapes: Shapes, dimensions: Iterable[Dimension]) -> list[Dimension]:
    return [each._replace(other=shapes[each.places[0][0]][each.places[0][1]]) for each in dimensions]


def _batch(shapes: Shapes, places: Places, fits: Fits) -> Freedom:
    size = shapes[places[0][0]][places[0][1]]
    is_main = max(len(shapes[name]) for name, _ in places) == max(map(len, shapes.values()))
    for others in ((3, 4) if size == 2 else (2, 3), (2 * size, 3 * size)):
        options = [[Dimension("batch", places, other)] for other in others]
        first, second = (fits(resized(shapes, option)) for option in options)
        if first and second:  # Of a side input such as `im_info`, further rows may merely be ignored.
            return options[0] if is_main or first != second else []
    return []


def _space(shapes: Shapes, names: Sequence[str], fits: Fits) -> Freedom:
    """A classifier takes slightly larger pictures too, so the net must also take twice the size."""
    sides = shapes[names[0]][2:]

    def first_fitting(*growths: Callable[[int, int], int]) -> Freedom:
        for grow in growths:
            option = [
                Dimension(label, [(name, at + 2) for name in names], grow(side, at + 1))
                for at, (label, side) in enumerate(zip(_SPACE[-len(sides) :], sides, strict=True))
            ]
            if all(each.other > side for each, side in zip(option, sides, strict=True)) and fits(
                resized(shapes, option)
            ):
                return option
        return []

    def by(step: int) -> Callable[[int, int], int]:
        return lambda side, times: side + step * times

    far = first_fitting(lambda side, _: side - -side // 64 * 64, lambda side, _: 2 * side, lambda side, _: 2 * side - 1)
    return far and (first_fitting(*map(by, (5, 4, 8, 16, 32, 64))) or far)


def _alone_or_together(
    keys: Mapping[str, object], attempt: Callable[[list[str]], Freedom]
) -> Iterator[tuple[str, Freedom]]:
    """Each input by itself, and then the rest with those that have the same key."""
    tied: dict[object, list[str]] = {}
    for name, key in keys.items():
        if found := attempt([name]):
            yield name, found
        else:
            tied.setdefault(key, []).append(name)
    for names in tied.values():
        if len(names) > 1 and (found := attempt(names)):
            yield names[0], found


def freedoms(shapes: Shapes, fits: Fits, time_major: bool) -> list[Freedom]:
    """`time_major` inputs are (steps, batch, ...), as a recurrent layer's are."""
    ranked = {name: shape for name, shape in shapes.items() if shape}
    streams = next((shape[1] for shape in ranked.values() if time_major and len(shape) > 1), None)
    axes = {name: int(shape[1:2] == (streams,)) for name, shape in ranked.items()}
    batches = _alone_or_together(
        {name: shape[axes[name]] for name, shape in ranked.items()},
        lambda names: _batch(shapes, [(name, axes[name]) for name in names], fits),
    )
    spaces = _alone_or_together(
        {name: shape[2:] for name, shape in ranked.items() if len(shape) in (4, 5) and not axes[name]},
        lambda names: _space(shapes, names, fits),
    )
    order = list(shapes)
    found: list[Freedom] = []
    for kind in (batches, spaces):
        for number, (owner, freedom) in enumerate(sorted(kind, key=lambda pair: order.index(pair[0]))):
            named = [each._replace(name=f"{owner}_{each.name}") for each in freedom] if number else freedom
            if fits(resized(shapes, [each for group in (*found, named) for each in group])):
                found.append(named)
    return found


def branching(
    shapes: Shapes,
    dimensions: Sequence[Dimension],
    fits: Fits,
    branches: Callable[[Mapping[str, int]], Set[object]],
) -> list[list[Dimension]]:
    """A few more sizes, at which the layers would take branches that they take neither as declared nor as traced."""

    def taken(option: Sequence[Dimension]) -> Set[object]:
        return branches({each.name: each.other for each in option})

    seen, found = taken(as_declared(shapes, dimensions)) | taken(dimensions), list[list[Dimension]]()
    for step in range(_NEIGHBOURS):
        option = [each._replace(other=each.other + step if each.places[0][1] > 1 else 1) for each in dimensions]
        if len(found) < _MOST_BRANCHING and not taken(option) <= seen and fits(resized(shapes, option)):
            found.append(option)
            seen |= taken(option)
    return found
