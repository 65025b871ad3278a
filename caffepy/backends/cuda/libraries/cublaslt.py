"""cuBLASLt, for the problems that are one matrix product. Its matrices go by column, so it sees ours transposed."""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from caffepy.backends.cuda import device
from caffepy.backends.cuda.libraries.problem import Engine, Problem, Refused, stored_as
from caffepy.errors import DeviceError

# A test compares these with the headers.
NUMBERS = {
    "CUDA_R_32F": 0, "CUDA_R_16F": 2, "CUDA_R_16BF": 14, "CUBLAS_COMPUTE_32F": 68, "CUBLAS_COMPUTE_32F_FAST_TF32": 77,
    "CUBLAS_STATUS_ALLOC_FAILED": 3, "CUBLASLT_MATMUL_DESC_TRANSA": 3, "CUBLASLT_MATMUL_DESC_TRANSB": 4,
    "CUBLASLT_MATMUL_DESC_EPILOGUE": 7, "CUBLASLT_MATMUL_DESC_BIAS_POINTER": 8, "CUBLASLT_EPILOGUE_DEFAULT": 1,
    "CUBLASLT_EPILOGUE_RELU": 2, "CUBLASLT_EPILOGUE_BIAS": 4, "CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES": 1,
    "CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK": 3, "CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE": 2,
    "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES": 5, "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES": 6,
    "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES": 7, "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES": 8,
}  # fmt: skip
_DATA_TYPES = {"fp32": "CUDA_R_32F", "fp16": "CUDA_R_16F", "bf16": "CUDA_R_16BF"}
# For each direction: the two factors, and whether each is transposed.
_FACTORS = {"y": ("w", "x", 1, 0), "x": ("w", "y", 0, 0), "w": ("x", "y", 0, 1)}
_WORKSPACE = 2**25
_MOST_ALGORITHMS = 8
_POINTER = ctypes.c_void_p
_Algorithm = ctypes.c_uint64 * 8


class Advice(ctypes.Structure):
    _fields_ = (
        ("algorithm", _Algorithm),
        ("workspace", ctypes.c_size_t),
        ("status", ctypes.c_int),
        ("waves", ctypes.c_float),
        ("reserved", ctypes.c_int * 4),
    )


def _check(status: int) -> None:
    if status == NUMBERS["CUBLAS_STATUS_ALLOC_FAILED"]:
        raise device.out_of_memory("cuBLASLt found no room")
    if status:
        raise Refused(f"status {status}")


class _Descriptor:
    def __init__(self, kind: str, *arguments: Any) -> None:
        library = device.library("cublasLt")
        self.pointer, self._setter = _POINTER(), getattr(library, f"cublasLt{kind}SetAttribute")
        _check(getattr(library, f"cublasLt{kind}Create")(ctypes.byref(self.pointer), *arguments))
        weakref.finalize(self, getattr(library, f"cublasLt{kind}Destroy"), self.pointer).atexit = False

    def set(self, name: str, value: Any) -> None:
        number, size = NUMBERS[f"CUBLASLT_MATMUL_{name}"], ctypes.c_size_t(ctypes.sizeof(value))
        _check(self._setter(self.pointer, number, ctypes.byref(value), size))


class _Product:
    """D = A B + C, where C is the residual if there is one."""

    def __init__(self, problem: Problem) -> None:
        if not problem.is_matrix_product:
            raise Refused("no matrix product")
        first, second, *transposed = _FACTORS[problem.direction]
        self.names = (first, second, "z" if problem.residual else problem.direction, problem.direction)
        self.layouts = [self._layout(problem, name) for name in self.names]
        computing = "CUBLAS_COMPUTE_32F_FAST_TF32" if problem.precision == "tf32" else "CUBLAS_COMPUTE_32F"
        self.operation = _Descriptor("MatmulDesc", NUMBERS[computing], NUMBERS["CUDA_R_32F"])
        for name, flag in zip(("DESC_TRANSA", "DESC_TRANSB"), transposed, strict=True):
            self.operation.set(name, ctypes.c_int32(flag))
        epilogue = problem.bias * NUMBERS["CUBLASLT_EPILOGUE_BIAS"] | problem.relu * NUMBERS["CUBLASLT_EPILOGUE_RELU"]
        self.operation.set("DESC_EPILOGUE", ctypes.c_uint32(epilogue or NUMBERS["CUBLASLT_EPILOGUE_DEFAULT"]))

    @staticmethod
    def _layout(problem: Problem, name: str) -> _Descriptor:
        channels = problem.shape(name)[1]
        count = problem.w[0] if name == "w" else problem.rows
        sizes = map(ctypes.c_int64, (channels, count, problem.pitch if name == "y" else channels))
        return _Descriptor("MatrixLayout", NUMBERS[_DATA_TYPES[stored_as(problem.precision)]], *sizes)


class Cublaslt:
    def __init__(self) -> None:
        self._library = device.library("cublasLt")
        self._library.cublasLtGetVersion.restype = ctypes.c_size_t
        self.version: int = self._library.cublasLtGetVersion()
        self._handle = _POINTER()
        try:
            _check(self._library.cublasLtCreate(ctypes.byref(self._handle)))
        except Refused as error:
            raise DeviceError(f"cuBLASLt does not start: {error}") from None
        self._wishes = wishes = _Descriptor("MatmulPreference")
        wishes.set("PREF_MAX_WORKSPACE_BYTES", ctypes.c_uint64(_WORKSPACE))
        # Split sums are then combined in float32, and in a fixed order.
        wishes.set("PREF_REDUCTION_SCHEME_MASK", ctypes.c_uint32(NUMBERS["CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE"]))
        for matrix in "ABCD":
            wishes.set(f"PREF_MIN_ALIGNMENT_{matrix}_BYTES", ctypes.c_uint32(16))

    def engines(self, problem: Problem) -> Iterator[Engine]:
        """The most promising first."""
        with suppress(Refused):
            product, found, count = _Product(problem), (Advice * _MOST_ALGORITHMS)(), ctypes.c_int()
            descriptors = [x.pointer for x in (product.operation, *product.layouts, self._wishes)]
            ask = self._library.cublasLtMatmulAlgoGetHeuristic
            _check(ask(self._handle, *descriptors, len(found), found, ctypes.byref(count)))
            for advice in found[: count.value]:
                if not advice.status:
                    yield self.restore(problem, [list(advice.algorithm), advice.workspace])

    def restore(self, problem: Problem, choice: Any) -> Engine:
        words, workspace = choice
        return Engine(
            partial(self._run, _Product(problem), _Algorithm(*words), workspace), problem, workspace, True, choice
        )

    def _run(
        self, product: _Product, algorithm: Any, room: int, addresses: dict[str, int], workspace: int, stream: int
    ) -> None:
        alpha, beta = (ctypes.byref(ctypes.c_float(x)) for x in (1, "z" in addresses))
        a, b, c, d = ((_POINTER(addresses[x]), y.pointer) for x, y in zip(product.names, product.layouts, strict=True))
        rest = algorithm, _POINTER(workspace), ctypes.c_size_t(room), _POINTER(stream)
        try:
            if "b" in addresses:
                product.operation.set("DESC_BIAS_POINTER", _POINTER(addresses["b"]))
            _check(
                self._library.cublasLtMatmul(
                    self._handle, product.operation.pointer, alpha, *a, *b, beta, *c, *d, *rest
                )
            )
        except Refused as error:
            raise DeviceError(f"cuBLASLt failed: {error}") from None
