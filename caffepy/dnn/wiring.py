"""From a prototxt to OpenCV's list of layers, in which nothing works in place and no name is used twice."""

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from caffepy.dnn.dialect import normalises_each_image
from caffepy.dnn.layer import Layer
from caffepy.dnn.lenient import LenientPrototxt
from caffepy.errors import FieldError, suggestion
from caffepy.formats import blobproto
from caffepy.formats.netfile import NetFile
from caffepy.formats.netproto import StoredLayer
from caffepy.net.wiring import Entry, select_layers
from caffepy.schema import messages as pb

INPUT_NAME = "_input"


def _entries(file: NetFile) -> list[Entry]:
    """OpenCV ignores `include` and `exclude`. They are obeyed only in a net that it could not run for that reason."""
    everything = [Entry(*pair) for pair in zip(file.net.layer, file.origins, strict=True)]
    ruled = [spec for spec in file.net.layer if spec.include or spec.exclude]
    makers = Counter(top for spec in file.net.layer for top in spec.top if top not in spec.bottom)
    for_training = any(spec.type.endswith(("Data", "Loss", "Accuracy", "Python")) for spec in ruled)
    if for_training or any(makers[top] > 1 for spec in ruled for top in spec.top):
        return select_layers(file, pb.NetState(phase=pb.TEST, stage=file.net.state.stage))
    return everything


def _unused(name: str, taken: Collection[str]) -> str:
    """The name, or else name_1, name_2 and so on."""
    found, number = name, 0
    while found in taken:
        number += 1
        found = f"{name}_{number}"
    return found


def _claim(name: str, taken: set[str]) -> str:
    taken.add(found := _unused(name, taken))
    return found


def _strays(entry: Entry) -> dict[str, str]:
    source, block = entry.origin
    assert isinstance(source, LenientPrototxt)
    return {stray.name: stray.text for stray in source.strays if stray.token in block}


def _add_inputs(inputs: pb.LayerParameter, spec: pb.LayerParameter) -> None:
    shapes = list(spec.input_param.shape) or [pb.BlobShape()]
    inputs.top.extend(spec.top)
    inputs.input_param.shape.extend(shapes[at % len(shapes)] for at in range(len(spec.top)))


def _rename_blobs(entry: Entry, latest: dict[str, str], taken: set[str]) -> None:
    """`latest` maps the file's names to the values that they stand for at this point."""
    spec = entry.spec
    for name in spec.bottom:
        if name not in latest:
            help = suggestion(name, list(latest))
            raise FieldError("bottom", f'"{name}" is not the top of any earlier layer', value=name, help=help)
    bottoms = [latest[name] for name in spec.bottom]
    for at, name in enumerate(spec.top):
        if name in latest and name not in spec.bottom:
            raise FieldError("top", f'"{name}" is already the top of another layer', value=name)
        if name in latest:
            spec.top[at] = _claim(name, taken)
        latest[name] = spec.top[at]
    if not spec.top and spec.type != "HDF5Output":
        spec.top.append(_claim(spec.name, taken))
    spec.bottom[:] = bottoms


def _parts(spec: pb.LayerParameter, taken: set[str]) -> list[pb.LayerParameter]:
    """The layers that OpenCV makes of one. A Convolution becomes one for each bottom, named after its top."""
    if spec.type == "Convolution" and len(spec.bottom) == len(spec.top):
        parts = [copy.deepcopy(spec) for _ in spec.top]
        for part, bottom, top in zip(parts, spec.bottom, spec.top, strict=True):
            part.name, part.bottom[:], part.top[:] = top, [bottom], [top]
        return parts
    if spec.type == "Axpy" and len(spec.bottom) == 3:
        first = pb.LayerParameter(name=f"{spec.name}/scale", type="Scale", bottom=spec.bottom[1::-1])
        first.scale_param.axis = 0
        spec.type, spec.bottom[:] = "Eltwise", spec.bottom[1:]
    elif spec.type == "BatchNorm" and len(spec.bottom) == 1 and normalises_each_image(spec):
        first = pb.LayerParameter(name=f"{spec.name}/mvn", type="MVN", bottom=spec.bottom)
        first.mvn_param.eps = spec.batch_norm_param.eps
    else:
        return [spec]
    spec.bottom[0] = _claim(first.name, taken)
    first.top.append(spec.bottom[0])
    return [first, spec]


def layers_of(file: NetFile, stored: Sequence[StoredLayer]) -> list[Layer]:
    """By their ids. The first stands for all inputs. Layers of one name take the stored ones of that name in turn."""
    offered: defaultdict[str, list[StoredLayer]] = defaultdict(list)
    for candidate in stored:
        offered[candidate.name] += [candidate] * bool(candidate.blobs)
    layers = {INPUT_NAME: Layer(pb.LayerParameter(name=INPUT_NAME, type="Input"), file.origins[0])}
    latest: dict[str, str] = {}
    taken = {top for spec in file.net.layer for top in spec.top}
    for entry in _entries(file):
        spec = entry.spec
        try:
            _rename_blobs(entry, latest, taken)
        except FieldError as error:
            raise entry.origin.blame(spec.name, error) from None
        if spec.type == "Input":
            _add_inputs(layers[INPUT_NAME].spec, spec)
            continue
        inline = StoredLayer(spec.name, dict(enumerate(map(blobproto.from_message, spec.blobs))))
        own = offered[spec.name].pop(0) if offered[spec.name] else inline
        for field in ("blobs", "exclude", "include", "loss_weight", "param", "phase", "propagate_down"):
            spec.ClearField(field)
        for part in _parts(spec, taken):
            part.name = _unused(part.name, layers)
            layer = layers[part.name] = Layer(part, entry.origin, _strays(entry))
            if part.type == spec.type:
                layer.weights, layer.from_nvcaffe = [blob.data for blob in own.blobs.values()], own.from_nvcaffe
                layer.name_in_file = own.name
    return list(layers.values())
