"""cuDNN's graph interface."""

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any

from caffepy.backends.cuda import device
from caffepy.backends.cuda.libraries.cudnn_names import NUMBERS
from caffepy.backends.cuda.libraries.problem import Engine, Problem, Refused, stored_as
from caffepy.errors import DeviceError

_POINTER = ctypes.c_void_p
_C_TYPES: dict[str, Any] = {
    "BOOLEAN": ctypes.c_bool, "INT64": ctypes.c_int64, "FLOAT": ctypes.c_float,
    "HANDLE": _POINTER, "VOID_PTR": _POINTER, "BACKEND_DESCRIPTOR": _POINTER,
}  # fmt: skip
_DATA_TYPES = {"fp32": "DATA_FLOAT", "fp16": "DATA_HALF", "bf16": "DATA_BFLOAT16"}
# For each direction: the operation, the stem of its attributes, and what it calls x, w and y.
_OPERATIONS = {
    "y": ("OPERATION_CONVOLUTION_FORWARD", "OPERATION_CONVOLUTION_FORWARD", ("X", "W", "Y")),
    "x": ("OPERATION_CONVOLUTION_BACKWARD_DATA", "OPERATION_CONVOLUTION_BWD_DATA", ("DX", "W", "DY")),
    "w": ("OPERATION_CONVOLUTION_BACKWARD_FILTER", "OPERATION_CONVOLUTION_BWD_FILTER", ("X", "DW", "DY")),
}
_IMPRECISE = ("DOWN_CONVERT_INPUTS", "REDUCED_PRECISION_REDUCTION", "FFT", "WINOGRAD_TILE_13x13", "NONDETERMINISTIC")
_MOST_CONFIGURATIONS = 64
Attribute = tuple[str, Any]
"""A type, and one value or a list."""


def _check(status: int) -> None:
    if status:
        reason = ctypes.create_string_buffer(400)
        device.library("cudnn").cudnnGetLastErrorString(reason, ctypes.c_size_t(len(reason)))
        if status == NUMBERS["STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"]:
            raise device.out_of_memory("cuDNN found no room")
        raise Refused(f"cuDNN failed with status {status}: {reason.value.decode(errors='replace')}")


class Descriptor:
    """It is finalised if it is given attributes. Otherwise it is for cuDNN to fill."""

    def __init__(self, kind: str, stem: str = "", **attributes: Attribute) -> None:
        self._library = library = device.library("cudnn")
        self._stem = f"ATTR_{stem or kind}_"
        self._keeps: object = attributes
        self.pointer = _POINTER()
        _check(library.cudnnBackendCreateDescriptor(NUMBERS[f"BACKEND_{kind}_DESCRIPTOR"], ctypes.byref(self.pointer)))
        weakref.finalize(self, library.cudnnBackendDestroyDescriptor, self.pointer).atexit = False
        for name, (kind, given) in attributes.items():
            values = [
                x.pointer if isinstance(x, Descriptor) else NUMBERS[x] if isinstance(x, str) else x
                for x in (given if isinstance(given, list | tuple) else [given])
            ]
            array = (_C_TYPES.get(kind, ctypes.c_int) * len(values))(*values)
            _check(library.cudnnBackendSetAttribute(*self._naming(name, kind), ctypes.c_int64(len(values)), array))
        if attributes:
            _check(library.cudnnBackendFinalize(self.pointer))

    def _naming(self, name: str, kind: str) -> tuple[Any, int, int]:
        return self.pointer, NUMBERS[self._stem + name], NUMBERS[f"TYPE_{kind}"]

    def _fill(self, name: str, kind: str, array: Any) -> int:
        count, room = ctypes.c_int64(), ctypes.c_int64(len(array))
        _check(self._library.cudnnBackendGetAttribute(*self._naming(name, kind), room, ctypes.byref(count), array))
        return count.value

    def get(self, name: str, kind: str, most: int = 1) -> list[int]:
        array = (_C_TYPES.get(kind, ctypes.c_int) * most)()
        return list(array[: self._fill(name, kind, array)])

    def parts(self, name: str, kind: str, most: int = 1) -> list["Descriptor"]:
        parts = [Descriptor(kind) for _ in range(most)]
        for part in parts:
            part._keeps = self
        return parts[: self._fill(name, "BACKEND_DESCRIPTOR", (_POINTER * most)(*[part.pointer for part in parts]))]


def _descriptors(*given: Descriptor) -> Attribute:
    return "BACKEND_DESCRIPTOR", given


def _planar(sizes: Sequence[int], filler: int, rank: int) -> Attribute:
    """cuDNN wants two spatial axes at least."""
    return "INT64", [*sizes, *[filler] * (rank - len(sizes))]


def _tensor(problem: Problem, name: str, virtual: int = 0) -> Attribute:
    """A virtual one is an intermediate result like y, with a number of its own."""
    strides = problem.strides(name)
    tensor = Descriptor(
        "TENSOR",
        DATA_TYPE=("DATA_TYPE", "DATA_FLOAT" if virtual else _DATA_TYPES[stored_as(problem.precision)]),
        DIMENSIONS=_planar(problem.shape(name), 1, 4),
        STRIDES=_planar(strides, strides[-1], 4),
        BYTE_ALIGNMENT=("INT64", 16),
        UNIQUE_ID=("INT64", virtual or ord(name)),
        IS_VIRTUAL=("BOOLEAN", bool(virtual)),
    )
    return _descriptors(tensor)


def _operations(problem: Problem) -> list[Descriptor]:
    window = problem.window
    convolution = Descriptor(
        "CONVOLUTION",
        COMP_TYPE=("DATA_TYPE", "DATA_FLOAT"),
        CONV_MODE=("CONVOLUTION_MODE", "CROSS_CORRELATION"),
        SPATIAL_DIMS=("INT64", max(2, len(window.kernel))),
        PRE_PADDINGS=_planar(window.pad, 0, 2),
        POST_PADDINGS=_planar(window.pad, 0, 2),
        DILATIONS=_planar(window.dilation, 1, 2),
        FILTER_STRIDES=_planar(window.stride, 1, 2),
    )
    epilogue = [*"z" * problem.residual, *"b" * problem.bias, *[""] * problem.relu]  # The precompiled engines' order.
    results = [*(_tensor(problem, "y", at + 1) for at in range(len(epilogue))), _tensor(problem, "y")]
    kind, stem, names = _OPERATIONS[problem.direction]
    tensors = dict(zip(names, (_tensor(problem, "x"), _tensor(problem, "w"), results[0]), strict=True))
    scaling: dict[str, Attribute] = {"ALPHA": ("FLOAT", 1), "BETA": ("FLOAT", 0)}
    operations = [Descriptor(kind, stem, CONV_DESC=_descriptors(convolution), **scaling, **tensors)]
    for added, before, after in zip(epilogue, results, results[1:], strict=False):
        mode = "POINTWISE_ADD" if added else "POINTWISE_RELU_FWD"
        nans: dict[str, Attribute] = {} if added else {"NAN_PROPAGATION": ("NAN_PROPOGATION", "PROPAGATE_NAN")}
        step = Descriptor("POINTWISE", "", MODE=("POINTWISE_MODE", mode), MATH_PREC=("DATA_TYPE", "DATA_FLOAT"), **nans)
        tensors = {"XDESC": before, "YDESC": after} | ({"BDESC": _tensor(problem, added)} if added else {})
        operations.append(Descriptor("OPERATION_POINTWISE", "", PW_DESCRIPTOR=_descriptors(step), **tensors))
    return operations


def _engine(graph: Descriptor, number: int) -> Descriptor:
    return Descriptor("ENGINE", OPERATION_GRAPH=_descriptors(graph), GLOBAL_INDEX=("INT64", number))


def _is_fast(problem: Problem, engine: Descriptor) -> bool:
    on_tensor_cores = NUMBERS["NUMERICAL_NOTE_TENSOR_CORE"] in engine.get("NUMERICAL_NOTE", "NUMERICAL_NOTE", 32)
    return on_tensor_cores == (problem.precision != "fp32")


def _suits(problem: Problem, engine: Descriptor) -> bool:
    notes = engine.get("NUMERICAL_NOTE", "NUMERICAL_NOTE", 32)
    if any(NUMBERS[f"NUMERICAL_NOTE_{name}"] in notes for name in _IMPRECISE):
        return False
    if NUMBERS["BEHAVIOR_NOTE_RUNTIME_COMPILATION"] in engine.get("BEHAVIOR_NOTE", "BEHAVIOR_NOTE", 32):
        return False  # Each takes up to a second to build.
    # Fusion is not worth losing the tensor cores, cuBLASLt has them for any matrix, and strict float32 must not.
    may_be_slow = problem.is_bare and not problem.is_matrix_product and problem.precision != "fp32"
    return may_be_slow or _is_fast(problem, engine)


class Cudnn:
    def __init__(self) -> None:
        self._library = device.library("cudnn")
        self._library.cudnnGetVersion.restype = ctypes.c_size_t
        self.version: int = self._library.cudnnGetVersion()
        self._handle = _POINTER()
        try:
            _check(self._library.cudnnCreate(ctypes.byref(self._handle)))
        except Refused as error:
            raise DeviceError(error.message, help="it has to match CuPy's CUDA version") from None

    def _graph(self, problem: Problem) -> Descriptor:
        if len(problem.window.kernel) > 3:
            raise Refused("too many axes")
        if problem.pitch != problem.y[1]:  # It would accept that, but every engine goes by way of a dense workspace.
            raise Refused("gaps between the pixels")
        operations = _descriptors(*_operations(problem))
        return Descriptor("OPERATIONGRAPH", OPS=operations, HANDLE=("HANDLE", self._handle))

    def engines(self, problem: Problem) -> Iterator[Engine]:
        """The most promising first.

        Mode A answers at once, but may overlook the tensor cores. For large kernels in half precision it has no advice,
        and B has none for their weights' gradient. The fallback has no tensor cores.
        """
        yield from takewhile(lambda engine: engine.is_fast, self._advised(problem, "A"))
        yield from self._advised(problem, "B")
        if problem.is_bare and problem.precision != "fp32":
            yield from self._on_tensor_cores(problem)
        if problem.is_bare:
            yield from self._advised(problem, "FALLBACK")

    def _advised(self, problem: Problem, mode: str) -> Iterator[Engine]:
        with suppress(Refused):
            graph = _descriptors(self._graph(problem))
            advice = Descriptor("ENGINEHEUR", OPERATION_GRAPH=graph, MODE=("HEUR_MODE", f"HEUR_MODE_{mode}"))
            for configuration in advice.parts("RESULTS", "ENGINECFG", _MOST_CONFIGURATIONS):
                with suppress(Refused):
                    (engine,) = configuration.parts("ENGINE", "ENGINE")
                    if _suits(problem, engine):
                        knobs = [
                            knob.get("KNOB_TYPE", "KNOB_TYPE") + knob.get("KNOB_VALUE", "INT64")
                            for knob in configuration.parts("KNOB_CHOICES", "KNOB_CHOICE", 32)
                        ]
                        choice = [*engine.get("GLOBAL_INDEX", "INT64"), knobs]
                        yield self._planned(problem, engine, configuration, choice)

    def _on_tensor_cores(self, problem: Problem) -> Iterator[Engine]:
        """All such engines with their default knobs, the newest first."""
        with suppress(Refused):
            graph = self._graph(problem)
            for number in reversed(range(*graph.get("ENGINE_GLOBAL_COUNT", "INT64"))):
                with suppress(Refused):
                    engine = _engine(graph, number)
                    if _is_fast(problem, engine) and _suits(problem, engine):
                        yield self.restore(problem, [number, []])

    def restore(self, problem: Problem, choice: Any) -> Engine:
        number, settings = choice
        engine = _engine(self._graph(problem), number)
        knobs = [Descriptor("KNOB_CHOICE", KNOB_TYPE=("KNOB_TYPE", a), KNOB_VALUE=("INT64", b)) for a, b in settings]
        chosen = {"ENGINE": _descriptors(engine)} | ({"KNOB_CHOICES": _descriptors(*knobs)} if knobs else {})
        return self._planned(problem, engine, Descriptor("ENGINECFG", "", **chosen), choice)

    def _planned(self, problem: Problem, engine: Descriptor, configuration: Descriptor, choice: Any) -> Engine:
        plan = Descriptor("EXECUTION_PLAN", HANDLE=("HANDLE", self._handle), ENGINE_CONFIG=_descriptors(configuration))
        (workspace,) = plan.get("WORKSPACE_SIZE", "INT64")
        if workspace > problem.most_workspace:
            raise Refused("too large a workspace")
        return Engine(partial(self._run, plan), problem, workspace, _is_fast(problem, engine), choice)

    def _run(self, plan: Descriptor, addresses: dict[str, int], workspace: int, stream: int) -> None:
        pack = Descriptor(
            "VARIANT_PACK",
            UNIQUE_IDS=("INT64", [*map(ord, addresses)]),
            DATA_POINTERS=("VOID_PTR", [*addresses.values()]),
            WORKSPACE=("VOID_PTR", workspace),
        )
        _check(self._library.cudnnSetStream(self._handle, _POINTER(stream)))
        _check(self._library.cudnnBackendExecute(self._handle, plan.pointer, pack.pointer))
