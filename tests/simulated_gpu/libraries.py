"""cuDNN and cuBLASLt. The real ones get every call that needs no GPU, and NumPy does their arithmetic.

What is computed follows from the descriptors alone, as NVIDIA documents them, with the numbers of its headers.
"""

import ctypes
import json
import re
from functools import cache
from pathlib import Path

import numpy as np

from caffepy.graph import ops

from . import runtime

# cuDNN advises and plans for a GPU that is only described.
_H100 = {
    "deviceVer": 900, "multiProcessorCount": 132, "maxGridSize": [2**31 - 1, 65535, 65535],
    "maxBlockSize": [1024, 1024, 64], "regsPerBlock": 65536, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
    "memoryBusWidth": 5120, "l2CacheSize": 50 * 2**20, "warpSize": 32, "maxSharedMemoryPerBlock": 49152,
    "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536,
    "pciDeviceId": 0, "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "isTccDriver": 0,
    "supportCoopLaunch": 1, "driverVer": 13000, "totalGlobalMem": 80 * 2**30, "cudaDeviceId": 0,
    "deviceName": "NVIDIA H100 80GB HBM3", "oversizedSharedMemoryPerBlock": 0,
}  # fmt: skip


@cache
def header_numbers():
    import nvidia

    names = ("cudnn_graph.h", "cudnn_graph_v9.h", "cublasLt.h", "cublas_api.h", "library_types.h")
    text = "".join(
        x.read_text() for root in nvidia.__path__ for name in names for x in Path(root).glob(f"*/include/{name}")
    )
    found = re.findall(r"\b(CU[A-Z]+_\w+)(?: +CUDNN_DEPRECATED_ENUM)? *= *(\d+)\b", re.sub(r"(?s)/\*.*?\*/", "", text))
    return {name: int(number) for name, number in found}


def _named(prefix, number):
    return next(name[len(prefix) :] for name, own in _with_prefix(prefix) if own == number)


@cache
def _with_prefix(prefix):
    return [pair for pair in header_numbers().items() if pair[0].startswith(prefix)]


def _rounded(x, bits):
    """To so many bits after the point, with the range of float32."""
    words, cut = np.asarray(x, np.float32).view(np.uint32), 23 - bits
    return ((words + (1 << cut - 1) - 1 + (words >> cut & 1)) >> cut << cut).view(np.float32)


class _Array:
    def __init__(self, address, kind, shape, strides, *, written=False):
        self._kind, dtype = kind, np.dtype({"fp32": np.float32, "fp16": np.float16, "bf16": np.uint16}[kind])
        size = dtype.itemsize * (1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)))
        assert address % 16 == 0
        _check_declared(address, size, written)
        flat = runtime.view(address, size, dtype)
        self._view = np.lib.stride_tricks.as_strided(flat, shape, [stride * dtype.itemsize for stride in strides])

    def read(self, tf32=False):
        x = (self._view.astype(np.uint32) << 16).view(np.float32) if self._kind == "bf16" else self._view
        return _rounded(x, 10) if tf32 and self._kind == "fp32" else x.astype(np.float32)

    def write(self, x):
        assert x.shape == self._view.shape
        self._view[...] = _rounded(x, 7).view(np.uint32) >> 16 if self._kind == "bf16" else x


def _check_declared(address, size, written):
    ranges = runtime.state.declared
    assert not ranges or any(a <= address <= b - size and (own or not written) for a, b, own in ranges)


def _submit(stream, workspace, size, compute):
    assert workspace % 256 == 0
    _check_declared(workspace, size, True)

    def work():
        with np.errstate(all="ignore"):
            runtime.view(workspace, size).fill(0xFF)
            compute()

    runtime.counts["launches"] += 1
    runtime.Stream.by_pointer[stream].submit(work if runtime.state.declared else None)  # Nobody reads a trial's result.
    return 0


class _Wrapper:
    def __init__(self, real):
        self._real = real

    def __getattr__(self, name):
        return getattr(self._real, name)


class Cudnn(_Wrapper):
    def __init__(self, real):
        super().__init__(real)
        self._known, self._number = {}, lambda name: header_numbers()[f"CUDNN_{name}"]
        self._device = ctypes.c_void_p()
        real.cudnnBackendCreateDescriptor(self._number("BACKEND_DEVICEPROP_DESCRIPTOR"), ctypes.byref(self._device))
        text = ctypes.create_string_buffer(json.dumps(_H100).encode())
        self._set(self._device, "DEVICEPROP_JSON_REPRESENTATION", "CHAR", text)
        assert not real.cudnnBackendFinalize(self._device)

    def _set(self, pointer, name, kind, values):
        naming = self._number(f"ATTR_{name}"), self._number(f"TYPE_{kind}")
        assert not self._real.cudnnBackendSetAttribute(pointer, *naming, ctypes.c_int64(len(values)), values)

    def _get(self, pointer, name, kind, values):
        naming, count = (self._number(f"ATTR_{name}"), self._number(f"TYPE_{kind}")), ctypes.c_int64()
        room = ctypes.c_int64(len(values))
        assert not self._real.cudnnBackendGetAttribute(pointer, *naming, room, ctypes.byref(count), values)
        return values[: count.value]

    def cudnnCreate(self, handle):
        handle._obj.value = 1
        return 0

    def cudnnSetStream(self, handle, stream):
        self._stream = stream.value
        return 0

    def cudnnBackendCreateDescriptor(self, kind, pointer):
        status = self._real.cudnnBackendCreateDescriptor(kind, pointer)
        own = ctypes.c_void_p(pointer._obj.value)
        kind = _named("CUDNN_BACKEND_", kind).removesuffix("_DESCRIPTOR")
        self._known[own.value] = {"kind": kind, "pointer": own}
        if kind in ("ENGINEHEUR", "ENGINE", "EXECUTION_PLAN"):
            self._set(own, f"{kind}_DEVICEPROP", "BACKEND_DESCRIPTOR", (ctypes.c_void_p * 1)(self._device))
        return status

    def cudnnBackendSetAttribute(self, pointer, name, kind, count, values):
        if kind == self._number("TYPE_HANDLE"):
            return 0
        recorded = [self._known[x] for x in values] if kind == self._number("TYPE_BACKEND_DESCRIPTOR") else list(values)
        self._known[pointer.value][_named("CUDNN_ATTR_", name)] = recorded
        return self._real.cudnnBackendSetAttribute(pointer, name, kind, count, values)

    def cudnnBackendFinalize(self, pointer):
        own = self._known[pointer.value]
        if own["kind"] == "EXECUTION_PLAN":
            (engine,) = own["EXECUTION_PLAN_ENGINE_CONFIG"][0]["ENGINECFG_ENGINE"]
            notes = self._get(engine["pointer"], "ENGINE_NUMERICAL_NOTE", "NUMERICAL_NOTE", (ctypes.c_int * 32)())
            own["tf32"] = self._number("NUMERICAL_NOTE_TENSOR_CORE") in notes
            own["operations"] = engine["ENGINE_OPERATION_GRAPH"][0]["OPERATIONGRAPH_OPS"]
        return self._real.cudnnBackendFinalize(pointer)

    def cudnnBackendGetAttribute(self, pointer, name, kind, room, count, values):
        own = self._known[pointer.value]
        if name == self._number("ATTR_ENGINEHEUR_RESULTS"):
            for configuration in values:
                self._known[configuration]["graph"] = own["ENGINEHEUR_OPERATION_GRAPH"]
        elif name == self._number("ATTR_ENGINECFG_ENGINE"):
            own["ENGINECFG_ENGINE"] = [self._known[values[0]]]
            self._known[values[0]]["ENGINE_OPERATION_GRAPH"] = own["graph"]
        return self._real.cudnnBackendGetAttribute(pointer, name, kind, room, count, values)

    def cudnnBackendExecute(self, handle, plan, pack):
        pack, own = self._known[pack.value], self._known[plan.value]
        addresses = dict(zip(pack["VARIANT_PACK_UNIQUE_IDS"], pack["VARIANT_PACK_DATA_POINTERS"], strict=True))
        steps = [_operation(x, addresses, own["tf32"]) for x in own["operations"]]
        (size,) = self._get(plan, "EXECUTION_PLAN_WORKSPACE_SIZE", "INT64", (ctypes.c_int64 * 1)())

        def compute():
            virtual = {}
            for step in steps:
                step(virtual)

        return _submit(self._stream, pack["VARIANT_PACK_WORKSPACE"][0], size, compute)


def _operation(descriptor, addresses, tf32):
    """A function of the virtual tensors so far."""
    given = {name.rpartition("_")[2]: values[0] for name, values in descriptor.items() if name.isupper()}
    written = next(name for name in ("YDESC", "DX", "DW", "Y") if name in given)
    tensors = {name: x for name, x in given.items() if isinstance(x, dict) and x["kind"] == "TENSOR"}
    arrays = {
        name: _Array(
            addresses[x["TENSOR_UNIQUE_ID"][0]],
            {"FLOAT": "fp32", "HALF": "fp16", "BFLOAT16": "bf16"}[_named("CUDNN_DATA_", x["TENSOR_DATA_TYPE"][0])],
            x["TENSOR_DIMENSIONS"],
            x["TENSOR_STRIDES"],
            written=name == written,
        )
        for name, x in tensors.items()
        if not x["TENSOR_IS_VIRTUAL"][0]
    }

    def step(virtual):
        values = {
            name: arrays[name].read(tf32 and written != "YDESC")
            if name in arrays
            else virtual[x["TENSOR_UNIQUE_ID"][0]]
            for name, x in tensors.items()
            if name != written
        }
        if written == "YDESC":
            mode = _named("CUDNN_POINTWISE_", given["DESCRIPTOR"]["POINTWISE_MODE"][0])
            result = {"ADD": np.add, "RELU_FWD": np.fmax}[mode](values["XDESC"], values.get("BDESC", 0))
        else:
            assert (given["ALPHA"], given["BETA"]) == (1, 0)
            result = _convolution(
                given["DESC"], {name[-1]: x["TENSOR_DIMENSIONS"] for name, x in tensors.items()}, values
            )
        if written in arrays:
            arrays[written].write(result)
        virtual[tensors[written]["TENSOR_UNIQUE_ID"][0]] = result

    return step


def _convolution(options, shapes, values):
    assert options["CONVOLUTION_CONV_MODE"] == [header_numbers()["CUDNN_CROSS_CORRELATION"]]
    assert options["CONVOLUTION_PRE_PADDINGS"] == options["CONVOLUTION_POST_PADDINGS"]
    steps = (tuple(options[f"CONVOLUTION_{name}"]) for name in ("FILTER_STRIDES", "PRE_PADDINGS", "DILATIONS"))
    window, groups = ops.Window(tuple(shapes["W"][2:]), *steps), shapes["X"][1] // shapes["W"][1]
    if "DY" not in values:
        return ops.Convolution(window, groups).compute(np, values["X"], values["W"])
    if "X" in values:
        return ops.ConvolutionWeightGradient(window, groups).compute(np, values["X"], values["DY"])
    extra = tuple(room % stride for room, stride in zip(window.slack(shapes["X"][2:]), window.stride, strict=True))
    return ops.TransposedConvolution(window, groups, extra).compute(np, values["DY"], values["W"])


class Cublaslt(_Wrapper):
    def cublasLtCreate(self, handle):
        handle._obj.value = 1
        return 0

    def cublasLtMatmulAlgoGetHeuristic(self, handle, operation, a, b, c, d, wishes, room, found, count):
        count._obj.value = 2
        found[1].workspace = found[1].algorithm[0] = 4096
        return 0

    def _get(self, kind, pointer, name, value):
        getter, size = getattr(self._real, f"cublasLt{kind}GetAttribute"), ctypes.c_size_t(ctypes.sizeof(value))
        assert not getter(
            pointer, header_numbers()[f"CUBLASLT_{name}"], ctypes.byref(value), size, ctypes.byref(ctypes.c_size_t())
        )
        return value.value

    def _matrix(self, address, layout, written=False):
        rows, columns, step = (
            self._get("MatrixLayout", layout, f"MATRIX_LAYOUT_{x}", ctypes.c_int64()) for x in ("ROWS", "COLS", "LD")
        )
        kind = _named("CUDA_R_", self._get("MatrixLayout", layout, "MATRIX_LAYOUT_TYPE", ctypes.c_uint32()))
        assert step >= rows
        kind = {"32F": "fp32", "16F": "fp16", "16BF": "bf16"}[kind]
        return _Array(address.value, kind, (rows, columns), (1, step), written=written), kind, rows

    def cublasLtMatmul(self, handle, operation, alpha, *arguments):
        *operands, algorithm, workspace, size, stream = arguments
        alpha, beta = alpha._obj.value, operands.pop(4)._obj.value
        (a, *_), (b, *_), (c, *_), (d, kind, rows) = (
            self._matrix(*operands[at : at + 2], at == 6) for at in (0, 2, 4, 6)
        )
        computing, epilogue, *flipped = (
            self._get("MatmulDesc", operation, f"MATMUL_DESC_{name}", ctypes.c_int32())
            for name in ("COMPUTE_TYPE", "EPILOGUE", "TRANSA", "TRANSB")
        )
        tf32 = {"32F": False, "32F_FAST_TF32": True}[_named("CUBLAS_COMPUTE_", computing)]
        epilogue = "RELU_BIAS" if epilogue == 6 else _named("CUBLASLT_EPILOGUE_", epilogue)
        pointer = self._get("MatmulDesc", operation, "MATMUL_DESC_BIAS_POINTER", ctypes.c_void_p())
        bias = _Array(pointer, kind, (rows, 1), (1, 0)) if "BIAS" in epilogue else None
        assert size.value == algorithm[0]

        def compute():
            left, right = (x.read(tf32).T if flip else x.read(tf32) for x, flip in zip((a, b), flipped, strict=True))
            result = alpha * (left @ right) + (beta * c.read() if beta else 0) + (bias.read() if bias else 0)
            d.write(np.fmax(result, 0) if "RELU" in epilogue else result)

        return _submit(stream.value, workspace.value, size.value, compute)


STAND_INS = {"cudnn": Cudnn, "cublasLt": Cublaslt}
