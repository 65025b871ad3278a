"""The counts in the report of `caffepy prune`, as data for JSON."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import text_format

from caffepy.errors import Error
from caffepy.formats.netfile import input_layer, parse_net
from caffepy.formats.reals import count_zeros
from caffepy.layers.context import Permissions
from caffepy.net import Net
from caffepy.net.wiring import select_layers
from caffepy.prune import costs, sparse
from caffepy.prune.model import CONVOLUTIONS, LINEAR, Model, Selection, filters
from caffepy.schema import messages as pb


def pair(before: Any, after: Any) -> dict[str, Any]:
    return {"before": before, "after": after}


def declared_uses(model: Model) -> costs.Uses:
    """Without any data: from the input size that the net, or else the weights file, states. Often neither does."""
    try:
        return costs.uses_per_sample(_outline(model), model)
    except Error:
        return {}


def _outline(model: Model) -> Net:
    """The layers that lead to weights, with a data layer's `crop_size` as the input's."""
    specs = model.stored_specs
    if model.nets:
        specs = [entry.spec for entry in select_layers(model.nets[0], pb.NetState(phase=pb.TEST))]
    linear = [spec for spec in specs if spec.type in LINEAR and model.blob(spec.name, 0) is not None]
    needed: set[str] = set()
    net = pb.NetParameter()
    for spec in reversed(specs):
        if spec.type in LINEAR or needed.intersection(spec.top):
            needed.update(spec.bottom)
            if not spec.bottom and spec.type != "Input":
                side = spec.transform_param.crop_size
                if not (side and spec.top and linear and linear[0].type in CONVOLUTIONS):
                    raise Error("the input's size is unknown")
                groups, _, inputs, _ = filters(model.weights(linear[0].name), linear[0]).shape
                spec = input_layer(spec.name, {spec.top[0]: (1, groups * inputs, side, side)})
            net.layer.insert(0, spec)
    for spec in net.layer:
        for field in ("include", "exclude", "phase"):
            spec.ClearField(field)
    outline = Net(
        parse_net(text_format.MessageToString(net), model.path),
        permissions=Permissions(run_python=False, write_files=False),
    )
    for name, blobs in outline.params.items():
        if (stored := model.blob(name, 0)) is not None and stored.size != blobs[0].count:
            raise Error("the input's size is another")
    return outline


def counts(
    before: Model, after: Model, selection: Selection, obstacles: Mapping[str, str], used: costs.Uses
) -> dict[str, Any]:
    """Of every linear layer's weights, and of the other layers that were included. A shared blob counts once."""
    included = sparse.candidates(before, Selection(selection.include)) if selection.include else []
    positions: dict[str, list[int]] = {spec.name: [at] for spec, at in sparse.candidates(before, Selection())}
    for spec, at in (target for target in included if target.spec.type not in LINEAR):
        positions.setdefault(spec.name, []).append(at)
    layers: list[dict[str, Any]] = []
    for name in (name for name in before.names if name in positions):
        blobs = [[model.weights(name, at) for at in positions[name]] for model in (before, after)]
        sizes = [sum(blob.size for blob in own) for own in blobs]
        zeros = [sum(map(count_zeros, own)) for own in blobs]
        each = used.get(before.key(name, 0))
        work = pair(round(each * (sizes[0] - zeros[0])), round(each * (sizes[1] - zeros[1]))) if each else None
        layers.append(
            {
                "name": name,
                "type": before.specs[name].type,
                "shape": pair(*(list(own[0].shape) for own in blobs)),
                "weights": pair(*sizes),
                "zeros": pair(*zeros),
                "sparsity": zeros[1] / sizes[1],
                "multiply_adds": work,
                "left": obstacles.get(name),
            }
        )
    total: dict[str, Any] = {
        key: pair(*(sum(x[key][when] for x in layers if x[key]) for when in ("before", "after")))
        for key in ("weights", "zeros", "multiply_adds")
    }
    weights, zeros = total["weights"], total["zeros"]["after"]
    total["multiply_adds"] = total["multiply_adds"] if used else None
    total["sparsity"] = zeros / (weights["after"] or 1)
    total["removed"] = (weights["before"] - weights["after"] + zeros) / (weights["before"] or 1)
    return {"layers": layers, "total": total}
