"""Caffe's older net formats, rewritten as the current one.

V0 nests `layer { type: "conv" ... }` inside `layers`; V1 is `layers { type: CONVOLUTION }`.
"""

from typing import Any

from caffepy.errors import FieldError
from caffepy.schema import messages as pb

# The types whose name is not simply the V1 name in CamelCase.
_V1_TYPES = {
    "ABSVAL": "AbsVal", "ARGMAX": "ArgMax", "BNLL": "BNLL", "CONVOLUTION3D": "Convolution3D", "HDF5_DATA": "HDF5Data",
    "HDF5_OUTPUT": "HDF5Output", "IM2COL": "Im2col", "LRN": "LRN", "MVN": "MVN", "NONE": "", "POOLING3D": "Pooling3D",
    "RELU": "ReLU", "RELU6": "ReLU6", "SOFTMAX_LOSS": "SoftmaxWithLoss", "TANH": "TanH",
}  # fmt: skip
# Likewise for the V0 names that are not the V1 name in lower case.
_V0_TYPES = {"conv": "CONVOLUTION", "images": "IMAGE_DATA", "innerproduct": "INNER_PRODUCT", "pool": "POOLING"}

_V0_NAMES = (
    *_V0_TYPES, "accuracy", "bnll", "concat", "data", "dropout", "euclidean_loss", "flatten", "hdf5_data",
    "hdf5_output", "im2col", "infogain_loss", "lrn", "multinomial_logistic_loss", "relu", "sigmoid", "softmax",
    "softmax_loss", "split", "tanh", "window_data",
)  # fmt: skip

_V0_BLOCKS = {
    "conv": "convolution_param", "innerproduct": "inner_product_param", "pool": "pooling_param",
    "dropout": "dropout_param", "lrn": "lrn_param", "data": "data_param", "hdf5_data": "hdf5_data_param",
    "images": "image_data_param", "window_data": "window_data_param", "infogain_loss": "infogain_loss_param",
    "concat": "concat_param",
}  # fmt: skip
_V0_FIELDS = {
    "biasterm": "bias_term", "kernelsize": "kernel_size", "meanfile": "mean_file", "batchsize": "batch_size",
    "cropsize": "crop_size", "shuffle_images": "shuffle",
}  # fmt: skip
_TRANSFORM_FIELDS = ("scale", "mean_file", "crop_size", "mirror")


def put(message: Any, name: str, value: Any) -> None:
    current = getattr(message, name)
    if hasattr(current, "extend"):
        current.extend(value if hasattr(value, "extend") else [value])
    elif hasattr(current, "CopyFrom"):
        current.CopyFrom(value)
    else:
        setattr(message, name, value)


def _current_type(v1_name: str) -> str:
    return _V1_TYPES.get(v1_name, v1_name.title().replace("_", ""))


_V1_NUMBERS: dict[str, int] = dict(pb.V1LayerParameter.LayerType.items())
TYPE_OF_V1 = {number: _current_type(name) for name, number in _V1_NUMBERS.items()}
"""Today's name for each value of V1's enum."""
TYPE_OF_V0 = {name: _current_type(_V0_TYPES.get(name, name.upper())) for name in _V0_NAMES}


def _from_v0(old: pb.V1LayerParameter) -> pb.V1LayerParameter:
    kind = old.layer.type
    new = pb.V1LayerParameter(name=old.layer.name, bottom=old.bottom, top=old.top)
    v1_type = _V0_TYPES.get(kind, kind.upper())
    if v1_type not in pb.V1LayerParameter.LayerType.DESCRIPTOR.values_by_name:
        raise FieldError("type", f'"{kind}" is not a layer type of the V0 format')
    put(new, "type", pb.V1LayerParameter.LayerType.Value(v1_type))
    block = getattr(new, _V0_BLOCKS[kind]) if kind in _V0_BLOCKS else None
    for field, value in old.layer.ListFields():
        name = _V0_FIELDS.get(field.name, field.name.removeprefix("det_"))
        if name in ("blobs", "blobs_lr", "weight_decay", "hdf5_output_param"):
            put(new, name, value)
        elif name in _TRANSFORM_FIELDS:
            put(new.transform_param, name, value)
        elif block is not None and name in block.DESCRIPTOR.fields_by_name:
            put(block, name, value)  # Caffe drops the fields that the type has no use for.
    return new


def _from_v1(old: pb.V1LayerParameter) -> pb.LayerParameter:
    new = pb.LayerParameter(type=TYPE_OF_V1[old.type])
    per_blob = {"param": "name", "blob_share_mode": "share_mode", "blobs_lr": "lr_mult", "weight_decay": "decay_mult"}
    for field, value in old.ListFields():
        if field.name in per_blob:
            new.param.extend(pb.ParamSpec() for _ in range(len(value) - len(new.param)))
            for spec, item in zip(new.param, value, strict=False):
                setattr(spec, per_blob[field.name], item)
        elif field.name != "type":
            if field.name not in new.DESCRIPTOR.fields_by_name:
                raise FieldError(field.name, "belongs to a fork of Caffe whose layers caffepy does not run")
            put(new, field.name, value)
    blocks: dict[str, Any] = {
        "Data": new.data_param, "ImageData": new.image_data_param, "WindowData": new.window_data_param,
    }  # fmt: skip
    if new.type in blocks:
        for name in filter(blocks[new.type].HasField, _TRANSFORM_FIELDS):
            setattr(new.transform_param, name, getattr(blocks[new.type], name))
            blocks[new.type].ClearField(name)
    return new


def from_old(old: pb.V1LayerParameter, padded: dict[str, pb.V1LayerParameter]) -> pb.LayerParameter:
    _absorb_padding(old, padded)
    return _from_v1(_from_v0(old) if old.HasField("layer") else old)


def note_padding(old: pb.V1LayerParameter, padded: dict[str, pb.V1LayerParameter]) -> bool:
    """Whether it is a V0 `padding` layer, which then waits in `padded` for its reader."""
    if is_padding := old.layer.type == "padding" and len(old.bottom) == len(old.top) == 1:
        padded[old.top[0]] = old
    return is_padding


def _absorb_padding(old: pb.V1LayerParameter, padded: dict[str, pb.V1LayerParameter]) -> None:
    """Turn a V0 `padding` layer into the `pad` of its reader. `padded` maps blobs to such layers."""
    for index, bottom in enumerate(old.bottom):
        if bottom in padded:
            if old.layer.type not in ("conv", "pool"):
                raise FieldError("bottom", f'"{bottom}" comes from a padding layer, which only conv and pool can read')
            old.layer.pad = padded[bottom].layer.pad
            old.bottom[index] = padded[bottom].bottom[0]
    for top in old.top:
        padded.pop(top, None)


def freeze_statistics(layer: pb.LayerParameter) -> None:
    """Early BatchNorm needed three `param` blocks to keep solvers off its sums. Caffe zeroes any such three."""
    if layer.type == "BatchNorm" and len(layer.param) == 3:
        for spec in layer.param:
            spec.lr_mult = spec.decay_mult = 0


def from_input_fields(net: pb.NetParameter) -> pb.LayerParameter:
    """The Input layer that the net's `input` fields stand for."""
    layer = pb.LayerParameter(name="input", type="Input", top=net.input)
    if net.input_dim and net.input_shape:
        raise FieldError("input_dim", "cannot be used together with input_shape")
    if net.input_shape:
        layer.input_param.shape.extend(net.input_shape)
    elif len(net.input_dim) == 4 * len(net.input):
        layer.input_param.shape.extend(
            pb.BlobShape(dim=net.input_dim[at : at + 4]) for at in range(0, len(net.input_dim), 4)
        )
    elif net.input_dim:
        raise FieldError(
            "input_dim",
            f"must be given four times for each input, got {len(net.input_dim)} for {len(net.input)}",
            help="for another number of axes write input_shape { dim: ... }",
        )
    return layer
