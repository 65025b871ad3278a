"""From a kernel's Python function to the address of its machine code, through a cache on disk."""

import hashlib
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from caffepy import settings
from caffepy.backends import diskcache
from caffepy.backends.cpu.jit.builder import Builder
from caffepy.backends.cpu.jit.target import Target
from caffepy.backends.cpu.jit.values import Pointer

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit LLVM in the middle of a compilation.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Call(NamedTuple):
    kernel: "Kernel"
    static: tuple[Hashable, ...]
    arguments: list[Any]


class Kernel:
    """Decorates `def name(k: Builder, size: Int, x: Pointer, ..., *, static: ...)`.

    Positional parameters are read at run time. Keyword-only ones specialise the code, and need a
    repr that is the same in every process.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        code = function.__code__
        self._dynamic = code.co_varnames[1 : code.co_argcount]
        self._static = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        self._addresses: dict[tuple[Target, tuple[Hashable, ...]], int] = {}

    def __call__(self, *further: Any, **named: Any) -> Call:
        """`further` arguments follow the named ones; the kernel takes them by `next_int` and `next_pointer`."""
        return Call(self, tuple(map(named.pop, self._static)), [*map(named.pop, self._dynamic), *further])

    def object_code(self, symbol: str, target: Target, static: Sequence[Hashable]) -> bytes:
        k = Builder(symbol, target)
        types = self.function.__annotations__
        arguments = [k.next_pointer() if types[name] is Pointer else k.next_int() for name in self._dynamic]
        self.function(k, *arguments, **dict(zip(self._static, static, strict=True)))
        machine = _machine(target)
        module = llvm.parse_assembly(k.finish())
        # Kernels are already unrolled and vectorised, so LLVM's full pipeline would only cost time.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))
        return bytes(machine.emit_object(module))

    def address(self, target: Target, static: tuple[Hashable, ...] = ()) -> int:
        key = (target, static)
        if key not in self._addresses:
            with _lock:
                if key not in self._addresses:
                    self._addresses[key] = self._load(target, static)
        return self._addresses[key]

    def _load(self, target: Target, static: tuple[Hashable, ...]) -> int:
        key = _source_digest(), self.function.__module__, target, static
        symbol = f"{self.function.__name__}_{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"
        path = settings.cache_dir() / "kernels" / f"{symbol}.bin"
        code = diskcache.read(path)
        if code is None:
            code = self.object_code(symbol, target, static)
            diskcache.write(path, code)
        engine = _engine()
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return int(engine.get_function_address(symbol))


@cache
def _source_digest() -> str:
    sources = diskcache.source_digest("backends/cpu/**/*.py", "graph/**/*.py")
    return f"{llvmlite.__version__} {sources}"


def _new_machine(target: Target | None) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if target is None:
        return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, opt=2, jit=True)


_machine = cache(_new_machine)


@cache
def _engine() -> Any:
    """It lasts as long as the process, since worker threads are still running its code at exit."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine(None))
    engine.close = lambda: None
    return engine
