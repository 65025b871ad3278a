"""OpenCV 4's Net: its inputs, its passes, and what those cost."""

import math
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from caffepy.blob import Floats, Shape, shape_fault
from caffepy.dnn import costs, custom, targets
from caffepy.dnn.failures import fails_like_opencv
from caffepy.dnn.layer import Layer, matrix_shape, numbers
from caffepy.dnn.layer_list import Integers, LayerList
from caffepy.dnn.runner import Request, Runner
from caffepy.errors import Error, InputError, WeightsError
from caffepy.schema import messages as pb


class Net(LayerList):
    """As in OpenCV, layers are made at the first pass, so weights and custom layers may be given until then."""

    def __init__(self, layers: Sequence[Layer] = (), weights_source: str = "") -> None:
        super().__init__(layers)
        self._weights_source = weights_source
        self._edits: set[str] = set()
        for layer in layers:
            layer.edits = self._edits
        declared = zip(layers[0].spec.top, layers[0].spec.input_param.shape, strict=True) if layers else ()
        self._declared = {name: tuple(shape.dim) for name, shape in declared}
        self._inputs: dict[str, Floats] = {}
        self._target = targets.DNN_TARGET_CPU
        self._runner: Runner | None = None
        self._made_with: Mapping[str, type] | None = None
        self._requests: dict[object, Request] = {}
        self._last_pass = 0, range(0)
        """Its nanoseconds, and the runner's layers that it ran."""
        self._shares: tuple[object, NDArray[np.float64]] = None, np.zeros(0)

    def _input_named(self, name: str) -> str:
        if not name and self._declared:
            return next(iter(self._declared))
        if name not in self._declared:
            raise InputError(f'the net has no input "{name}"', help=f"it has {', '.join(self._declared) or 'none'}")
        return name

    @fails_like_opencv
    def setInput(self, blob: ArrayLike, name: str = "", scalefactor: float = 1, mean: ArrayLike = 0) -> None:
        """Keeps `(blob - mean) * scalefactor`, in any shape. A single mean applies to the first channel alone."""
        name, array = self._input_named(name), numbers(blob, "the input")
        if array.ndim < 2:
            array = array.reshape(matrix_shape(array.shape))
        if not array.size:
            raise InputError(f'the input "{name}" is empty: its shape is {array.shape}')
        if not isinstance(mean, int) or mean or scalefactor != 1:
            array = _normalised(array, scalefactor, mean)
        if self._runner is None:
            self._inputs[name] = np.array(array, np.float32)
        else:
            self._give(self._runner, name, array)

    def _give(self, runner: Runner, name: str, array: NDArray[Any]) -> None:
        blob = runner.net.blobs[name]
        if blob.shape != array.shape:
            blob.reshape(*array.shape)
        held = self._inputs[name] = blob.storage.view(array.shape)
        held[...] = array

    @fails_like_opencv
    def setInputShape(self, inputName: str, shape: Sequence[int]) -> None:
        self._declared[self._input_named(inputName)] = _shape(shape)

    def declared_shapes(self) -> dict[str, Shape]:
        """By input. One that the prototxt leaves open is empty."""
        return dict(self._declared)

    @overload
    def forward(self, outputName: str = "", /) -> Floats: ...
    @overload
    def forward(
        self, outBlobNames: list[str] | tuple[str, ...] | None, outputName: str = "", /
    ) -> tuple[Floats, ...]: ...
    @fails_like_opencv
    def forward(self, names: Any = "", outputName: str = "", *, outBlobNames: Any = None) -> Any:
        """A copy of a layer's first output, by default the last layer's; or for a list of layers a tuple of those.

        `forward(None, name)` gives all outputs of one layer.
        """
        names = names if outBlobNames is None else outBlobNames
        if isinstance(names, str):
            return self._run((names or outputName,), False)[0]
        if names is not None and not isinstance(names, list | tuple | np.ndarray):
            raise InputError(f"forward takes the name of a layer or a list of names, got {type(names).__name__}")
        if names is None or not len(names):
            return self._run((outputName,), True)
        return self._run(tuple(map(str, names)), False)

    @fails_like_opencv
    def forwardAndRetrieve(self, outBlobNames: Sequence[str]) -> tuple[tuple[Floats, ...], ...]:
        """All outputs of each of these layers."""
        results = iter(self._run(tuple(outBlobNames), True) if outBlobNames else ())
        return tuple(tuple(next(results) for _ in self._output_layer(name).spec.top) for name in outBlobNames)

    def _run(self, names: tuple[str, ...], all_tops: bool) -> tuple[Floats, ...]:
        started = time.perf_counter_ns()
        if self._edits:
            self._start_afresh()
        request = self._requests.get((names, all_tops)) or self._prepare(names, all_tops)
        assert self._runner
        self._last_pass = 0, range(0)
        self._runner.engine.forward(request.layers, request.storages, only_wanted=True)
        results = tuple([blob.read().reshape(matrix_shape(blob.shape)).copy() for blob in request.blobs])
        self._last_pass = time.perf_counter_ns() - started, request.layers
        return results

    def _start_afresh(self) -> None:
        self._runner, self._last_pass = None, (0, range(0))
        self._requests.clear()
        self._edits.clear()

    def _output_layer(self, name: str) -> Layer:
        if self.empty():
            raise InputError("the net has no layers")
        layer = self._layer(name) if name else self._layers[-1]
        if not layer.spec.top:
            raise InputError(f'the layer "{layer.name}" has no output')
        return layer

    def _prepare(self, names: tuple[str, ...], all_tops: bool) -> Request:
        wanted = [self._output_layer(name) for name in names]
        tops = [top for layer in wanted for top in layer.spec.top[: None if all_tops else 1]]
        needed = set(tops)
        for layer in reversed(self._layers):
            needed.update(() if needed.isdisjoint(layer.spec.top) else layer.spec.bottom)
        for name in self._declared:
            if name not in self._inputs and (name in needed or not self._declared[name]):
                raise InputError(f'the input "{name}" has not been set', help=f'call setInput(blob, "{name}") first')
        stop = max(self._ids[layer.name] for layer in wanted) + 1
        if self._runner is None or len(self._runner.layers) < stop:
            try:
                runner = self._make_runner(len(self._layers))
            except Error:
                if stop == len(self._layers):
                    raise
                runner = self._make_runner(stop)  # The later layers need not suit this input.
            self._runner, self._requests = runner, {}
            for name, array in self._inputs.items():
                self._give(runner, name, array)
        request = self._requests[names, all_tops] = self._runner.request(tops)
        return request

    def _make_runner(self, stop: int) -> Runner:
        shapes = self._declared | {name: array.shape for name, array in self._inputs.items()}
        runner = Runner(self._layers[:stop], shapes, self._classes(), **targets.net_options(self._target))
        try:
            runner.load_weights(self._weights_source)
        except WeightsError as error:
            for name, declared in self._declared.items():
                if error.place and declared and shapes[name][1:] != declared[1:]:
                    error.help = f'the input "{name}" has shape {shapes[name]}, where the prototxt has {declared}'
            raise
        self._made_with = runner.classes
        return runner

    def _classes(self) -> dict[str, type]:
        """A net keeps the custom layers of its first pass."""
        return dict(custom.registered if self._made_with is None else self._made_with)

    def setPreferableBackend(self, backendId: int) -> None:
        """It has no effect: the target alone chooses the device."""

    @fails_like_opencv
    def setPreferableTarget(self, targetId: int) -> None:
        if (target := targets.usable(targetId)) != self._target:
            self._target = target
            self._start_afresh()
            for layer in self._layers:
                layer.preferableTarget = target

    def enableFusion(self, fusion: bool) -> None:
        """It has no effect: any layer's output can be asked for as it is."""

    def enableWinograd(self, useWinograd: bool) -> None:
        """It has no effect."""

    def _shaped(self, shapes: Any) -> Runner:
        """For one input's shape, or a list of all inputs' shapes. It leaves the running net alone."""
        if self.empty() or not isinstance(shapes, list | tuple | np.ndarray):
            raise InputError("the net has no layers" if self.empty() else f"expected input shapes, got {shapes!r}")
        given = [_shape(shape) for shape in (shapes if not len(shapes) or np.ndim(shapes[0]) else [shapes])]
        current = self._declared | {name: array.shape for name, array in self._inputs.items()}
        current |= dict(zip(current, given, strict=False))
        if len(given) > len(current) or not all(current.values()):
            raise InputError(f"give one shape for each of the inputs {', '.join(current)}")
        return Runner(self._layers, current, self._classes(), device="cpu", precision="fp32")

    def _chosen(self, first: Any, second: Any, keywords: dict[str, Any]) -> tuple[list[Layer], Runner]:
        """From the arguments `(shapes)` or `(layerId, shapes)`."""
        if unknown := keywords.keys() - {"layerId", "netInputShape", "netInputShapes"}:
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        given = [keywords.get("layerId"), first, second, keywords.get("netInputShape"), keywords.get("netInputShapes")]
        *layer_id, shapes = [argument for argument in given if argument is not None] or [()]
        return [self._layer(layer_id[0])] if layer_id else self._layers, self._shaped(shapes)

    @fails_like_opencv
    def getLayersShapes(
        self, netInputShapes: Any = None, **keywords: Any
    ) -> tuple[Integers, tuple[tuple[Integers, ...], ...], tuple[tuple[Integers, ...], ...]]:
        """The ids, and for each layer the shapes of its inputs and of its outputs."""
        layers, runner = self._chosen(netInputShapes, None, keywords)

        def arrays(names: Sequence[str]) -> tuple[Integers, ...]:
            return tuple(np.array(shape, np.int32) for shape in runner.shapes(names))

        bottoms = tuple(arrays(layer.spec.bottom if layer.type else layer.spec.top) for layer in layers)
        return np.arange(len(layers), dtype=np.int32), bottoms, tuple(arrays(layer.spec.top) for layer in layers)

    @fails_like_opencv
    def getFLOPS(self, first: Any = None, second: Any = None, /, **keywords: Any) -> int:
        """Of the net for `(shapes)`, or of one layer for `(layerId, shapes)`."""
        layers, runner = self._chosen(first, second, keywords)
        return sum(costs.flops(layer, runner) for layer in layers)

    @fails_like_opencv
    def getMemoryConsumption(self, first: Any = None, second: Any = None, /, **keywords: Any) -> tuple[int, int]:
        """The bytes of the weights, and of all outputs if none shared memory. The arguments are those of `getFLOPS`."""
        layers, runner = self._chosen(first, second, keywords)
        outputs = sum(math.prod(shape) for layer in layers for shape in runner.shapes(layer.spec.top))
        return 4 * sum(array.size for layer in layers for array in layer.weights), 4 * outputs

    def getPerfProfile(self) -> tuple[int, NDArray[np.float64]]:
        """The ticks that the last pass took. Layers are fused, so theirs are shares by arithmetic, not measurements."""
        (nanoseconds, ran), runner = self._last_pass, self._runner
        if runner is None or not nanoseconds:
            return 0, np.zeros(len(self._layers[1:]))
        key = ran, [blob.shape for blob in runner.net.blobs.values()]
        if self._shares[0] != key:
            names = {node.name for node in runner.net.structure.nodes[: ran.stop]}
            efforts = np.array([costs.effort(x, runner) + 1 if x.name in names else 0.0 for x in self._layers[1:]])
            self._shares = key, efforts / max(1, efforts.sum())
        opencv = sys.modules.get("cv2")
        ticks = round(nanoseconds * (opencv.getTickFrequency() / 1e9 if opencv else 1))
        return ticks, self._shares[1] * ticks

    @fails_like_opencv
    def registerOutput(self, outputName: str, layerId: int, outputPort: int) -> int:
        """Give a name to one output of a layer, by adding a layer that passes it on. Returns that layer's id.

        From then on, only such layers count as the unconnected ones.
        """
        source = self._layer(layerId)
        if (outputName, outputPort) == (source.name, 0):
            self._registered.add(outputName)
            return self._ids[outputName]
        if outputName in self.getLayerNames():
            raise InputError(f'the net already has a layer "{outputName}"')
        if not 0 <= outputPort < len(source.spec.top):
            raise InputError(f'the layer "{source.name}" has no output {outputPort}')
        bottom = source.spec.top[outputPort]
        spec = pb.LayerParameter(name=outputName, type="Identity", bottom=[bottom], top=[f"{bottom} as {outputName}"])
        self._registered.add(outputName)
        self._ids[outputName] = len(self._layers)
        self._layers.append(Layer(spec, source.origin))
        self._start_afresh()
        return self._ids[outputName]


def _shape(sizes: Any) -> Shape:
    array = numbers(sizes, "a shape")
    if array.ndim != 1 or array.dtype.kind not in "iu" or shape_fault(tuple(array.tolist())):
        raise InputError(f"{sizes!r} is not a shape")
    return tuple(array.tolist())


def _normalised(array: NDArray[Any], scale: float, mean: ArrayLike) -> Floats:
    means = numbers(mean, "the mean").ravel()[: array.shape[1]]
    by_channel = np.zeros((array.shape[1],) + (1,) * (array.ndim - 2), np.float32)
    by_channel.flat[: len(means)] = means
    result: Floats = np.subtract(array, by_channel, dtype=np.float32)
    result *= np.float32(numbers(scale, "the scale factor"))
    return result
