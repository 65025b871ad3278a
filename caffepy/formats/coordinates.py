"""Where a pixel of one blob lies in another. The forks of CRF-RNN, HED and the first FCNs derive Crop's offsets so."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from caffepy.errors import NetError
from caffepy.formats.netfile import Origin
from caffepy.schema import messages as pb

_CONVOLUTIONS = {"Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Im2col"}
_POINTWISE = {
    "AbsVal", "BatchNorm", "Bias", "BN", "BNLL", "Clip", "Concat", "Dropout", "Eltwise", "ELU", "Exp", "Log", "LRN",
    "MultiStageMeanfield", "MVN", "Normalize", "Power", "PReLU", "ReLU", "ReLU6", "Scale", "ShuffleChannel", "Sigmoid",
    "Slice", "Softmax", "Split", "Swish", "TanH", "Threshold",
}  # fmt: skip


class Map(NamedTuple):
    """Along one axis, a coordinate x becomes scale * x + shift."""

    scale: Fraction = Fraction(1)
    shift: Fraction = Fraction(0)

    def then(self, other: "Map") -> "Map":
        return Map(other.scale * self.scale, other.scale * self.shift + other.shift)

    def inverse(self) -> "Map":
        return Map(1 / self.scale, -self.shift / self.scale)


def _pair(options: Any, field: str, default: int) -> list[int]:
    stem, given = field.removesuffix("_size"), getattr(options, field, default)
    if sizes := getattr(options, f"{stem}_shape", pb.BlobShape()).dim:
        return (list(sizes) * 2)[-2:]
    if field != "dilation" and (options.HasField(f"{stem}_h") or options.HasField(f"{stem}_w")):
        return [getattr(options, f"{stem}_h"), getattr(options, f"{stem}_w")]
    return (([given] if isinstance(given, int) else list(given) or [default]) * 2)[-2:]


def _windows(options: Any) -> list[tuple[int, int, int]]:
    """The extent, the stride and the padding, for the height and for the width."""
    fields = [_pair(options, *field) for field in (("kernel_size", 0), ("dilation", 1), ("stride", 1), ("pad", 0))]
    return [((kernel - 1) * gap + 1, max(1, stride), pad) for kernel, gap, stride, pad in zip(*fields, strict=True)]


def layer_maps(layer: pb.LayerParameter) -> list[Map]:
    """From its first bottom to its tops, for the height and for the width."""
    if layer.type in _POINTWISE:
        return [Map(), Map()]
    if layer.type == "Crop":
        offsets = [0, 0, *(list(layer.crop_param.offset) * 4)[: 4 - layer.crop_param.axis % 4]][-2:]
        return [Map(shift=Fraction(-offset)) for offset in offsets]
    pools = layer.type == "Pooling" and not layer.pooling_param.global_pooling
    if not (pools or layer.type == "Deconvolution" or layer.type in _CONVOLUTIONS):
        raise NetError(f'there is no telling where the {layer.type} layer "{layer.name}" puts a pixel')
    windows = _windows(layer.pooling_param if pools else layer.convolution_param)
    outwards = [Map(Fraction(stride), Fraction(extent - 1, 2) - pad) for extent, stride, pad in windows]
    return outwards if layer.type == "Deconvolution" else [each.inverse() for each in outwards]


def _lineage(blob: str, earlier: Sequence[pb.LayerParameter]) -> dict[str | int, list[pb.LayerParameter]]:
    """For each blob that this one descends from by first bottoms, the layers between them. The nearest is first."""
    path: list[pb.LayerParameter] = []
    found: dict[str | int, list[pb.LayerParameter]] = {blob: []}
    for at, layer in reversed(list(enumerate(earlier))):
        if blob in layer.top and blob not in layer.bottom:
            if not layer.bottom:
                return found | {at: path}  # The tops of one source, such as a picture and its labels, are aligned.
            blob, path = layer.bottom[0], [layer, *path]
            found[blob] = path
    return found


def _offsets(crop: pb.LayerParameter, earlier: Sequence[pb.LayerParameter]) -> list[int]:
    first, second = (_lineage(blob, earlier) for blob in crop.bottom)
    ancestor = next((blob for blob in second if blob in first), None)
    if ancestor is None:
        raise NetError("its bottoms descend from no common blob")
    maps = [Map(), Map()]
    steps = [[each.inverse() for each in layer_maps(layer)] for layer in reversed(second[ancestor])]
    for step in steps + [layer_maps(layer) for layer in first[ancestor]]:
        maps = [so_far.then(each) for so_far, each in zip(maps, step, strict=True)]
    for scale, shift in maps:
        if scale != 1:
            raise NetError(f"its first bottom has {scale} times the resolution of its second")
        if shift < 0 or shift.denominator != 1 or shift >= 2**31:
            raise NetError(f"its bottoms are {shift} pixels apart")
    return [int(shift) for _, shift in maps]


def _is_first_crf(layer: pb.LayerParameter) -> bool:
    """The later port of CRF-RNN, which has these fields, has BVLC's Crop."""
    options = layer.multi_stage_meanfield_param
    spelt = options.spatial_filter_weights_str or options.bilateral_filter_weights_str
    return layer.type == "MultiStageMeanfield" and not spelt


def _has_border_to_crop(layer: pb.LayerParameter) -> bool:
    return layer.type == "Convolution" and any(pad > extent for extent, _, pad in _windows(layer.convolution_param))


def spell_crops(
    layers: Sequence[pb.LayerParameter], origins: Sequence[Origin], *, from_v1: bool
) -> dict[int, list[int]]:
    """If the net comes from such a fork, write the offsets into each Crop that has no `crop_param`.

    Returns them by the layer's position.
    """
    bare = [
        at for at, x in enumerate(layers) if x.type == "Crop" and len(x.bottom) == 2 and not x.HasField("crop_param")
    ]
    certain = from_v1 or any(map(_is_first_crf, layers))
    if not (bare and (certain or any(map(_has_border_to_crop, layers)))):
        return {}
    for at in bare:
        try:
            layers[at].crop_param.offset.extend(_offsets(layers[at], layers[:at]))
        except NetError as error:
            for other in bare:
                layers[other].ClearField("crop_param")
            if not certain:
                return {}  # No such fork could run the net, so it is BVLC's after all.
            fault = NetError(f"its offsets cannot be derived: {error.message}", help="give them in a crop_param")
            raise origins[at].blame(layers[at].name, fault) from None
    return {at: list(layers[at].crop_param.offset) for at in bare}
