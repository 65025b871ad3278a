"""A net's layers while they are being rewritten."""

import copy
from collections.abc import Sequence

from caffepy.formats.netfile import NetFile
from caffepy.net.wiring import Entry, insert_splits, select_layers
from caffepy.schema import messages as pb

Top = tuple[int, int]
"""A layer's position, and that of one of its tops. A layer that works in place makes a new one."""


def without_rules(spec: pb.LayerParameter) -> pb.LayerParameter:
    spec = copy.deepcopy(spec)
    spec.ClearField("include")
    spec.ClearField("exclude")
    return spec


def chosen(file: NetFile, state: pb.NetState) -> list[Entry]:
    return [entry._replace(spec=without_rules(entry.spec)) for entry in select_layers(file, state)]


def with_layers(file: NetFile, entries: Sequence[Entry]) -> NetFile:
    net = copy.deepcopy(file.net)
    del net.layer[:]
    net.layer.extend(entry.spec for entry in entries)
    return file._replace(net=net, origins=[entry.origin for entry in entries])


def sources(entries: Sequence[Entry], file: NetFile) -> list[list[Top]]:
    """For each layer, the tops that it reads."""
    # For its errors alone: it names a bottom that nothing makes.
    insert_splits([entry._replace(spec=copy.deepcopy(entry.spec)) for entry in entries], file)
    latest: dict[str, Top] = {}
    found = []
    for index, entry in enumerate(entries):
        found.append([latest[name] for name in entry.spec.bottom])
        latest |= {name: (index, at) for at, name in enumerate(entry.spec.top)}
    return found
