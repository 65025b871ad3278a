"""A weights file, together with what is known of its layers."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from caffepy.errors import FieldError, InputError, WeightsError, suggestion
from caffepy.formats import definitions, nvcaffe
from caffepy.formats.netfile import NetFile
from caffepy.formats.netproto import StoredLayer
from caffepy.formats.reals import Reals
from caffepy.formats.weightsfile import WeightsFile
from caffepy.schema import messages as pb

CONVOLUTIONS = ("Convolution", "Convolution3D", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution")
LINEAR = (*CONVOLUTIONS, "InnerProduct")
_WITH_MATRICES = ("Embed", "LSTM", "RNN")


def is_prunable(kind: str, position: int, axes: int) -> bool:
    """Whether a blob of a layer of this type holds weights, rather than a bias or statistics."""
    return axes > 1 and (position == 0 if kind in LINEAR else kind in _WITH_MATRICES)


def options_of(spec: pb.LayerParameter) -> Any:
    """The block that has a linear layer's sizes."""
    if spec.type == "Convolution3D" and spec.HasField("convolution3d_param"):
        return spec.convolution3d_param
    return spec.convolution_param if spec.type in CONVOLUTIONS else spec.inner_product_param


def groups_of(spec: pb.LayerParameter, channels: int) -> int:
    """ConvolutionDepthwise has one for each of its channels, whatever it says."""
    if spec.type == "ConvolutionDepthwise":
        return channels
    return int(options_of(spec).group) if spec.type in CONVOLUTIONS else 1


def inputs_come_first(spec: pb.LayerParameter) -> bool:
    """Whether axis 0 of the layer's weights counts its inputs."""
    return spec.type == "Deconvolution" or (spec.type == "InnerProduct" and spec.inner_product_param.transpose)


def filters(weights: NDArray[Any], spec: pb.LayerParameter) -> NDArray[Any]:
    """A view of any linear layer's weights as (groups, outputs of a group, inputs of a group, taps)."""
    grouped = weights.reshape(groups_of(spec, len(weights)), -1, weights.shape[1], weights[0, 0].size)
    return grouped.swapaxes(1, 2) if inputs_come_first(spec) else grouped


class Selection(NamedTuple):
    """Names of layers, or shell patterns. A name in both is excluded."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def resolved(self, names: Sequence[str]) -> "Selection":
        return Selection(*([name for text in texts for name in _matching(text, names)] for texts in self))


def _matching(text: str, names: Sequence[str]) -> list[str]:
    if text in names:
        return [text]
    if "," in text:
        return [name for part in text.split(",") for name in _matching(part.strip(), names)]
    if found := [name for name in names if fnmatchcase(name, text)]:
        return found
    raise InputError(f'no layer with weights is named "{text}"', help=suggestion(text, list(names)))


class Scaling(NamedTuple):
    """The sizes of what a layer multiplies each channel by."""

    inverse_deviation: NDArray[np.float64] | None = None
    """If it normalises."""
    gain: NDArray[np.float64] | None = None


class Model:
    """The nets' definitions count before those in the file. Of the copies of a blob, the last counts, as in Caffe."""

    def __init__(self, file: WeightsFile, path: str, nets: Sequence[NetFile] = ()) -> None:
        self.file = file
        self.path = path
        self.nets = list(nets)
        self.stored_specs = definitions.read(file.hollow())
        self._shared: dict[tuple[str, int], str] = {}
        self.specs: dict[str, pb.LayerParameter] = {}
        for spec in [*self.stored_specs, *(spec for net in nets[::-1] for spec in net.net.layer[::-1])]:
            self._shared |= {(spec.name, at): param.name for at, param in enumerate(spec.param) if param.name}
            self.specs[spec.name] = spec
        self._copies: defaultdict[Hashable, list[tuple[int, int]]] = defaultdict(list)
        for index, layer in enumerate(file.layers):
            for position in layer.blobs:
                self._copies[self.key(layer.name, position)].append((index, position))
        self.names = list(dict.fromkeys(layer.name for layer in file.layers if layer.blobs))
        """Of the layers that have weights."""
        self.guessed = [name for name in self.names if not self._is_defined(name)]
        """The layers with no definition that fits, so that their type follows from their shapes."""
        for net in nets:
            self._check_fit(net)
        for name in self.guessed:
            self.specs[name] = pb.LayerParameter(name=name, type=_likely_type(self.blob(name, 0)))

    def _is_defined(self, name: str) -> bool:
        spec, weights = self.specs[name], self.blob(name, 0)
        return bool(spec.type) and (spec.type not in LINEAR or weights is None or _has_filters(weights, spec))

    def _check_fit(self, net: NetFile) -> None:
        if not any(spec.name in self.names for spec in net.net.layer):
            raise WeightsError(f"{self.path} has weights for none of the layers of {net.path}")
        for spec, origin in zip(net.net.layer, net.origins, strict=True):
            if spec.type in LINEAR and (weights := self.blob(spec.name, 0)) is not None:
                outputs = options_of(spec).num_output
                if not _has_filters(weights, spec) or not (
                    spec.type == "ConvolutionDepthwise" or math.prod(filters(weights, spec).shape[:2]) == outputs
                ):
                    message = f"{outputs} does not fit the weights of shape {weights.shape} in {self.path}"
                    help = "give the prototxt that the weights came with"
                    raise origin.blame(spec.name, FieldError("num_output", message, help=help))

    def copy(self) -> "Model":
        """It shares the arrays, which never change."""
        other = copy.copy(self)
        other.file = copy.copy(self.file)
        other.file.layers = list(self.file.layers)
        return other

    def _typed_layers(self) -> list[StoredLayer]:
        return [layer._replace(type=self.specs[layer.name].type) for layer in self.file.layers]

    def _with_blobs_of(self, layers: Sequence[StoredLayer]) -> "Model":
        file = copy.copy(self.file)
        file.layers = [old._replace(blobs=new.blobs) for old, new in zip(file.layers, layers, strict=True)]
        return Model(file, self.path, self.nets)

    def with_true_batch_norm_weights(self) -> "Model":
        return self._with_blobs_of([nvcaffe.with_true_weight(layer) for layer in self._typed_layers()])

    def in_current_order(self) -> "Model":
        return self._with_blobs_of(nvcaffe.in_current_order(self._typed_layers()))

    def has_batch_norm_of_one_channel(self) -> bool:
        """Of five blobs, whose order it then no longer shows."""
        return any(all(x.data.size == 1 for x in layer.blobs.values()) for layer in self._five_blob_layers.values())

    @cached_property
    def _five_blob_layers(self) -> dict[str, StoredLayer]:
        return {x.name: x for x in nvcaffe.in_current_order(self._typed_layers()) if nvcaffe.has_five_blobs(x)}

    def with_all_copies(self) -> "Model":
        """A caffemodel needs the shared blobs under every layer, where HDF5 has them only under the first."""
        layers = []
        for layer in self.file.layers:
            blobs = dict(layer.blobs)
            for at, param in enumerate(self.specs[layer.name].param):
                if layer.may_omit_shared and at not in blobs and (copies := self._copies.get(self.key(layer.name, at))):
                    if param.share_mode == param.PERMISSIVE:
                        message = f'{self.path} does not give the shape of "{param.name}" in layer "{layer.name}"'
                        raise WeightsError(message, help="first make a caffemodel with `caffepy convert weights --net`")
                    index, position = copies[-1]
                    blobs[at] = self.file.layers[index].blobs[position]
            layers.append(layer._replace(blobs=dict(sorted(blobs.items()))))
        return self._with_blobs_of(layers)

    def key(self, name: str, position: int) -> Hashable:
        """The same for all layers that share the blob."""
        return self._shared.get((name, position), (name, position))

    def blob(self, name: str, position: int) -> Reals | None:
        """A legacy InnerProduct's weights come without the axes that pad them."""
        if not (copies := self._copies.get(self.key(name, position))):
            return None
        index, at = copies[-1]
        stored = self.file.layers[index].blobs[at]
        return stored.as_nd(2).data if self.specs[name].type == "InnerProduct" and not position else stored.data

    def weights(self, name: str, position: int = 0) -> Reals:
        """A blob that is known to be there."""
        values = self.blob(name, position)
        assert values is not None
        return values

    def blobs(self, name: str) -> dict[int, Reals]:
        own = [at for layer in self.file.layers if layer.name == name for at in layer.blobs]
        positions = sorted({*own, *range(len(self.specs[name].param))})
        return {at: values for at in positions if (values := self.blob(name, at)) is not None}

    def replace(self, name: str, position: int, values: Reals) -> None:
        """Other values of the same size, in every copy."""
        for index, at in self._copies[self.key(name, position)]:
            if (old := self.file.layers[index].blobs[at].data).size == values.size:
                self.file.replace(index, at, values.reshape(old.shape))

    def cut(self, key: Hashable, part: Callable[[Reals], Reals]) -> None:
        """Keep only a part of the values and the diffs, in every copy."""
        for index, at in self._copies[key]:
            old = self.file.layers[index].blobs[at]
            diff = None if old.diff is None else part(old.diff)
            self.file.put(index, at, old._replace(data=part(old.data), diff=diff))

    def copies_agree(self, key: Hashable) -> bool:
        return len({self.file.layers[index].blobs[at].data.shape for index, at in self._copies[key]}) < 2

    def gains(self, spec: pb.LayerParameter, later: Iterable[pb.LayerParameter]) -> NDArray[np.float64]:
        """How much the BatchNorm and Scale right after a linear layer amplify each of its outputs."""
        shape = filters(self.weights(spec.name), spec).shape[:2]
        gain, tops = np.ones(shape[0] * shape[1]), set(spec.top)
        for reader in (reader for reader in later if tops.intersection(reader.bottom)):
            if reader.type not in ("BatchNorm", "BN", "Scale", "Split"):
                break
            for factor in self.scaling(reader):
                if factor is not None and factor.size == gain.size:
                    gain *= factor
            tops = set(reader.top)
        return gain.reshape(shape)

    def scaling(self, spec: pb.LayerParameter) -> Scaling:
        if spec.type not in ("BatchNorm", "BN", "Scale") or len(spec.bottom) > 1:
            return Scaling()
        five = self._five_blob_layers.get(spec.name)
        stored = {at: blob.data for at, blob in five.blobs.items()} if five else self.blobs(spec.name)
        blobs = {at: np.abs(values.astype(np.float64).ravel()) for at, values in stored.items()}
        if spec.type == "Scale":
            return Scaling(None, blobs.get(0))
        if spec.type == "BN":  # PSPNet's has a variance. SegNet's has it folded into the gain, or takes the batch's.
            by_batch = None if spec.bn_param.bn_mode == pb.BNParameter.INFERENCE else np.ones(1)
            return Scaling((blobs[3] + spec.bn_param.eps) ** -0.5 if 3 in blobs else by_batch, blobs.get(0))
        weight = 1 if five else blobs.get(nvcaffe.WEIGHT, np.zeros(1)).sum()
        variance = blobs[1] / weight if 1 in blobs and weight else np.ones(1)
        return Scaling((variance + max(spec.batch_norm_param.eps, 1e-5 if five else 1e-12)) ** -0.5, blobs.get(3))


def _has_filters(weights: Reals, spec: pb.LayerParameter) -> bool:
    if weights.ndim < 2 or not weights.size or (spec.type == "ConvolutionDepthwise" and weights.shape[1] != 1):
        return False
    groups = groups_of(spec, len(weights))
    return groups > 0 and len(weights) % groups == 0


def _likely_type(weights: Reals | None) -> str:
    """Normalisation has vectors, in whatever shape."""
    if weights is None or weights.ndim < 2 or (weights.ndim > 2 and weights.size == max(weights.shape)):
        return ""
    return "InnerProduct" if weights.ndim == 2 else "Convolution"
