"""Runs a kernel's CUDA source as C++, once the real NVRTC has accepted it."""

import ctypes
import hashlib
import os
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from caffepy import settings

from . import runtime

_FAULTS = ("read out of bounds", "wrote out of bounds", "made a misaligned access", "diverged at a barrier")
_SANITISERS = "-fsanitize=kernel-address,alignment --param asan-instrumentation-with-call-threshold=0"
_BUILT_INS = """
#define __global__ static
#define __device__ static
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)
extern struct Index { unsigned x, y; } blockIdx, threadIdx;
extern "C" {
void __syncthreads();
float fabsf(float), sqrtf(float), expf(float), logf(float), tanhf(float), truncf(float), powf(float, float);
float floorf(float), ceilf(float), roundf(float);
}
static float __fmul_rn(float a, float b) { volatile float rounded = a * b; return rounded; }
static float fmaxf(float a, float b) { return a > b || b != b ? a : b; }
static float fminf(float a, float b) { return a < b || b != b ? a : b; }
static float __fdividef(float a, float b) { return a / b; }
static float rsqrtf(float x) { return 1 / sqrtf(x); }
template <class T> static T min(T a, T b) { return a < b ? a : b; }
template <class T> static T max(T a, T b) { return a > b ? a : b; }
static void atomicMax(int* p, int x) { *p = max(*p, x); }
static unsigned __umulhi(unsigned a, unsigned b) { return 1ul * a * b >> 32; }
static float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
"""
_INSTRUCTIONS = {
    'asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits))': "y = __builtin_bit_cast(_Float16, x.bits)",
    'asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x))': "y.bits = __builtin_bit_cast(unsigned short, _Float16(x))",
    'asm("sqrt.approx.f32 %0, %1;" : "=f"(y) : "f"(x))': "y = sqrtf(x)",
    'extern "C" __global__': "__global__",
}
_BY_VALUE = {"int": np.int32, "float": np.float32, "Jobs": np.ndarray}
compiled = set()
"""Every source that has been loaded."""


def _build(text, options):
    path = settings.cache_dir() / "simulated" / f"{hashlib.sha256((text + options).encode()).hexdigest()[:32]}.so"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.{id(text)}")
        command = [
            "g++",
            "-xc++",
            "-std=c++17",
            "-w",
            "-pipe",
            "-shared",
            "-fPIC",
            *options.split(),
            "-o",
            partial,
            "-",
        ]
        subprocess.run(command, input=text.encode(), check=True)
        partial.rename(path)
    return str(path)


@cache
def _threads():
    source = Path(__file__).with_name("threads.cpp").read_text()
    return ctypes.CDLL(_build(source, "-O2"), ctypes.RTLD_GLOBAL)


def _parameters(source):
    return [
        x.rpartition(" ")[0].removesuffix(" __restrict__")
        for x in re.search(r" kernel\((.*)\) \{", source)[1].split(", ")
    ]


def _as_library(source):
    arguments = ", ".join(f"*({kind}*)a[{at}]" for at, kind in enumerate(_parameters(source)))
    for instruction, replacement in _INSTRUCTIONS.items():
        assert instruction in source
        source = source.replace(instruction, replacement)
    sizes = " + ".join(f"sizeof({kind})" for kind in _parameters(source))
    text = f'{_BUILT_INS}{source}\nextern "C" void enter(void** a) {{ kernel({arguments}); }}'
    text += f'extern "C" int parameter_bytes() {{ return {sizes}; }}'
    return _build(text, f"-O1 -march=native -fno-strict-aliasing -nostdlib {_SANITISERS}")


class Nvrtc:
    """The real one, but that a "cubin" is the source."""

    def __init__(self, real):
        self._real, self._sources = real, {}

    def __getattr__(self, name):
        return getattr(self._real, name)

    def createProgram(self, source, *rest):
        program = self._real.createProgram(source, *rest)
        self._sources[program] = source
        return program

    def getCUBIN(self, program):
        assert self._real.getCUBIN(program).startswith(b"\x7fELF")
        _as_library(self._sources[program])  # Now, since several threads compile at once.
        return self._sources[program].encode()


class Module:
    def load(self, cubin):
        assert runtime.state.streams[-1].capture is None
        self._source = cubin.decode()
        compiled.add(self._source)

    def get_function(self, name):
        source, threads = self._source, _threads()
        assert f" {name}(" in source
        library = ctypes.CDLL(_as_library(source))
        types = [_BY_VALUE.get(kind, np.uint64) for kind in _parameters(source)]

        def launch(grid, block, arguments, stream):
            assert block == (256, 1, 1) and 0 < grid[0] < 2**31 and 0 < grid[1] < 2**16 and grid[2] == 1
            assert [type(x) for x in arguments] == types and all(x.size == 1 for x in arguments)
            assert sum(x.nbytes for x in arguments) == library.parameter_bytes() <= 4096
            values = [np.array(x) for x in arguments]
            ranges = np.array([(runtime.BASE, runtime.BASE + runtime.SIZE, 0), *runtime.state.declared], np.uint64)

            def work():
                pointers = (ctypes.c_void_p * len(values))(*[x.ctypes.data for x in values])
                waits = "__syncthreads" in source
                found = threads.run(library.enter, pointers, *grid[:2], waits, ranges.ctypes, len(ranges))
                assert not found, f"a kernel {[x for at, x in enumerate(_FAULTS) if found >> at & 1]}:\n{source}"

            runtime.counts["launches"] += 1
            stream.submit(work)

        return launch
