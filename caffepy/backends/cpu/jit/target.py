"""The processor that kernels are compiled for."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

from caffepy.errors import InputError


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    lanes: int
    """Floats in a vector."""
    registers: int
    """Vector registers that a kernel may fill."""

    @property
    def x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def cheap_masks(self) -> bool:
        return self.lanes == 16

    @property
    def has_bf16(self) -> bool:
        return "+avx512bf16" in self.features.split(",")


class _InstructionSet(NamedTuple):
    needs: tuple[str, ...]
    cpu: str
    lanes: int
    registers: int


# Best first. SSE2 gives up a register to hold products, since it has no fused multiply-add.
_X86 = {
    "avx512": _InstructionSet(("avx512f", "avx512vl", "avx512dq", "avx512bw"), "skylake-avx512", 16, 32),
    "avx2": _InstructionSet(("avx2", "fma", "bmi2"), "haswell", 8, 16),
    "sse2": _InstructionSet((), "x86-64", 4, 15),
}
NEON = Target("aarch64-unknown-linux-gnu", "generic", "+neon", 4, 32)


@cache
def available() -> dict[str, Target]:
    """What this processor can run, best first."""
    triple: str = llvm.get_process_triple()
    if not triple.startswith("x86_64"):
        return {"neon": NEON._replace(triple=triple)}
    features = llvm.get_host_cpu_features()
    sets = {name: isa for name, isa in _X86.items() if all(map(features.get, isa.needs))}
    targets = {name: Target(triple, isa.cpu, "", isa.lanes, isa.registers) for name, isa in sets.items()}
    best = next(iter(targets))
    targets[best] = targets[best]._replace(cpu=llvm.get_host_cpu_name(), features=features.flatten())
    return targets


@cache
def first_cache() -> int:
    """The bytes of a core's first-level data cache, or the usual least where the system does not say."""
    try:
        return 1024 * int(Path("/sys/devices/system/cpu/cpu0/cache/index0/size").read_text().strip("K\n"))
    except (OSError, ValueError):
        return 2**15


def chosen() -> Target:
    targets = available()
    name = os.environ.get("CAFFEPY_ISA") or next(iter(targets))
    if name not in targets:
        raise InputError(f'CAFFEPY_ISA is "{name}", but this processor runs only {", ".join(targets)}')
    return targets[name]
