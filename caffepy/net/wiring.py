"""Which layers a net has in a given state, and the Split layers that Caffe puts between them."""

import copy
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from caffepy.errors import FieldError, suggestion
from caffepy.formats.netfile import NetFile, Origin
from caffepy.schema import messages as pb


class Entry(NamedTuple):
    spec: pb.LayerParameter
    origin: Origin
    overwrites: frozenset[str] = frozenset()
    """The tops that are also bottoms in the user's file."""


def _meets(state: pb.NetState, rule: pb.NetStateRule) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or state.level >= rule.min_level)
        and (not rule.HasField("max_level") or state.level <= rule.max_level)
        and all(stage in state.stage for stage in rule.stage)
        and not any(stage in state.stage for stage in rule.not_stage)
    )


def select_layers(file: NetFile, state: pb.NetState) -> list[Entry]:
    entries = []
    for spec, origin in zip(file.net.layer, file.origins, strict=True):
        if spec.include and spec.exclude:
            raise origin.blame(spec.name, FieldError("exclude", "cannot be used together with include"))
        if any(_meets(state, rule) for rule in spec.include or spec.exclude) == bool(spec.include):
            entries.append(Entry(copy.deepcopy(spec), origin, frozenset(spec.top) & frozenset(spec.bottom)))
    return entries


def _unknown_bottom(name: str, known: Sequence[str], later: Sequence[Entry], file: NetFile) -> FieldError:
    def makers(specs: Sequence[pb.LayerParameter]) -> list[str]:
        return [spec.name for spec in specs if name in spec.top and name not in spec.bottom]

    help = suggestion(name, list(known))
    if names := makers([entry.spec for entry in later]):
        help = f'the layer "{names[0]}" makes it, and has to come first'
    elif names := makers(file.net.layer):
        help = f'the layer "{names[0]}" makes it, but its include or exclude rules leave it out'
    return FieldError("bottom", f'"{name}" is not the top of any earlier layer', value=name, help=help)


def insert_splits(entries: Sequence[Entry], file: NetFile) -> list[Entry]:
    """Give every reader of a top a blob of its own, named as Caffe names it. A loss weight counts as a reader."""
    latest: dict[str, tuple[int, int]] = {}
    sources: list[list[tuple[int, int]]] = []
    readers: Counter[tuple[int, int]] = Counter()
    for index, (spec, origin, _) in enumerate(entries):
        for name in spec.bottom:
            if name not in latest:
                raise origin.blame(spec.name, _unknown_bottom(name, list(latest), entries[index:], file))
        sources.append([latest[name] for name in spec.bottom])
        readers.update(sources[-1] + [(index, at) for at, weight in enumerate(spec.loss_weight) if weight])
        latest.update({name: (index, at) for at, name in enumerate(spec.top)})

    result = []
    unclaimed: dict[tuple[int, int], deque[str]] = {}
    for index, entry in enumerate(entries):
        spec, weights = entry.spec, list(entry.spec.loss_weight)
        result.append(entry)
        for at, source in enumerate(sources[index]):
            if source in unclaimed:
                spec.bottom[at] = unclaimed[source].popleft()
        for at, top in enumerate(spec.top):
            if (count := readers[index, at]) > 1:
                name = f"{top}_{spec.name}_{at}_split"
                split = pb.LayerParameter(
                    name=name, type="Split", bottom=[top], top=[f"{name}_{n}" for n in range(count)]
                )
                unclaimed[index, at] = deque(split.top)
                if at < len(weights) and weights[at]:
                    split.loss_weight.extend([weights[at]] + [0] * (count - 1))
                    spec.loss_weight[at] = 0
                    unclaimed[index, at].popleft()
                result.append(Entry(split, entry.origin))
    return result
