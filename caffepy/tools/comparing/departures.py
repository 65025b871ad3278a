"""Finding the first blob at which another runtime's dump departs from the net."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from caffepy.blob import UNSHAPED, Blob, Floats
from caffepy.errors import InputError
from caffepy.export.difference import deviations
from caffepy.net import Net
from caffepy.net.loading import some
from caffepy.tools.arrays import Array, npz_keys, read_npz
from caffepy.tools.comparing import dumps
from caffepy.tools.comparing.dumps import Meanings, Version


class Match(NamedTuple):
    """One key against one version of a blob."""

    key: str
    version: Version
    difference: float
    reading: str
    details: dict[str, Any]


def _match(key: str, theirs: Array, version: Version, layout: str | None, tolerance: float) -> Match:
    shapes = {"shape": list(version.blob.shape), "dump_shape": list(theirs.shape)}
    matches = []
    for reading, found, ours in dumps.readings(theirs, version, layout):
        errors = deviations(found, ours)
        details: dict[str, Any] = {**shapes, "values": errors.size, "differing": int((errors > tolerance).sum())}
        if details["differing"]:
            at = np.unravel_index(errors.argmax(), errors.shape)
            details["worst"] = {"at": [*map(int, at)], "dump": float(found[at]), "caffepy": float(ours[at])}
        matches.append(Match(key, version, float(errors.max(initial=0)), reading, details))
    return _best(matches, tolerance) if matches else Match(key, version, math.inf, "", shapes)


def _best(matches: Sequence[Match], tolerance: float) -> Match:
    """The first that agrees, or else the nearest."""
    return min(matches, key=lambda match: max(match.difference, tolerance))


class Dump:
    def __init__(self, net: Net, path: Path, layout: str | None = None) -> None:
        keys = npz_keys(path)
        self._net, self._path, self._layout = net, path, layout
        self._named = dumps.meanings(net, keys)
        self._unknown = [key for key in keys if key not in self._named]
        self._input_keys = dumps.input_keys(self._named)
        self._compared = {key: found for key, found in self._named.items() if key not in self._input_keys.values()}
        if not self._compared:
            help = f"it has {some(keys) or 'no arrays'}; the net has {some([*net.blobs][len(net.inputs) :])}"
            raise InputError(
                f"{path} has nothing under the name of a blob that the net computes, or of a layer", help=help
            )
        self._arrays = read_npz(path, self._named)

    def feed(self, given: Mapping[str, Floats]) -> None:
        """Give the net these inputs, and for the others the dump's."""
        for name in self._net.inputs:
            if name not in given and name not in self._input_keys:
                help = f'save the net\'s input in it under "{name}", or name it with --input'
                raise InputError(f'{self._path} lacks the input "{name}"', help=help)
            blob = self._net.blobs[name]
            array = given[name] if name in given else self._arrays[self._input_keys[name]]
            values = dumps.as_input(array, () if blob.shape == UNSHAPED else blob.shape, self._layout)
            blob.reshape(*values.shape)
            blob.data[...] = values
        self._net.reshape()

    def _matches(self, tolerance: float) -> dict[tuple[str, Version], Match]:
        """Runs one layer at a time, to see what layers that work in place overwrite."""
        askers: dict[Version, set[str]] = {}
        for key, (as_blob, as_layer) in self._compared.items():
            for version in (*as_blob, *as_layer):
                askers.setdefault(version, set()).add(key)
        nodes, matches = self._net.structure.nodes, {}
        last = max(nodes.index(version.node) for version in askers)
        for at, node in enumerate(nodes[: last + 1]):
            self._net.engine.forward(range(at, at + 1), [top.storage for top in node.tops])
            for version in map(Version, [node] * len(node.tops), node.tops, node.top_names):
                for key in askers.get(version, ()):
                    matches[key, version] = _match(key, self._arrays[key], version, self._layout, tolerance)
        return matches

    def _candidates(self) -> dict[str, dict[str, list[Version]]]:
        """The ways to read the keys. A name that both a blob and a layer have is read like the dump's other names."""

        def candidates(found: Meanings, by_layer: bool) -> list[Version]:
            if found.as_layer and (by_layer or not found.as_blob):
                return found.as_layer if names_layers else found.as_layer[:1]
            return found.as_blob[-1:]

        names_layers = any(not found.as_blob for found in self._compared.values())
        names_blobs = any(not found.as_layer for found in self._compared.values())
        ways = {"blobs": False} if names_blobs or not names_layers else {}
        ways |= {"layers": True} if names_layers or not names_blobs else {}
        return {
            way: {key: candidates(x, by_layer) for key, x in self._compared.items()} for way, by_layer in ways.items()
        }

    def compare(self, tolerance: float | None = None) -> dict[str, Any]:
        """As data for JSON."""
        precision = dumps.precision([self._arrays[key] for key in self._compared])
        limit = dumps.TOLERANCES[precision] if tolerance is None else tolerance
        matches, order = self._matches(limit), {node: at for at, node in enumerate(self._net.structure.nodes)}

        def read(candidates: Mapping[str, list[Version]]) -> list[Match]:
            options = [[matches[key, version] for version in versions] for key, versions in candidates.items()]
            chosen = [best if (best := _best(own, limit)).difference <= limit else own[0] for own in options]
            return sorted(chosen, key=lambda match: order[match.version.node])

        def agreeing(rows: list[Match]) -> int:
            return next((at for at, match in enumerate(rows) if match.difference > limit), len(rows))

        readings = {way: read(candidates) for way, candidates in self._candidates().items()}
        way = max(readings, key=lambda way: agreeing(readings[way]))
        rows, count = readings[way], agreeing(readings[way])
        departure = None
        if count < len(rows):
            first = rows[count]
            others = [x for (key, _), x in matches.items() if key == first.key and x.difference <= limit]
            departure = _row(first, limit) | first.details
            departure["suspects"] = self._suspects(first.version, {match.version for match in rows[:count]})
            departure["agrees_after"] = others[-1].version.node.name if others else None
        return {
            "agrees": departure is None,
            "departure": departure,
            "tolerance": limit,
            "precision": precision,
            "keyed_by": way,
            "blobs": [_row(match, limit) for match in rows],
            "unknown_keys": self._unknown,
        }

    def _suspects(self, departing: Version, agreeing: set[Version]) -> list[str]:
        """The layers that lead to it from the last values that agree."""
        nodes, found = self._net.structure.nodes, []
        wanted: set[Blob] = {departing.blob}
        for node in reversed(nodes[: nodes.index(departing.node) + 1]):
            made = [Version(node, *pair) for pair in zip(node.tops, node.top_names, strict=True) if pair[0] in wanted]
            wanted.difference_update(node.tops)
            if made and (node is departing.node or not agreeing.issuperset(made)):
                wanted.update(node.bottoms)
                found += [node.name] * (not node.is_input and node.layer.type != "Split")
        return found[::-1]


def _row(match: Match, tolerance: float) -> dict[str, Any]:
    node = match.version.node
    return {
        "key": match.key,
        "blob": match.version.name,
        "layer": node.name,
        "type": node.layer.type,
        "difference": match.difference,
        "agrees": match.difference <= tolerance,
        "read_as": match.reading or None,
    }
