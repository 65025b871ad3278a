"""CuPy's arrays on NumPy's, but no more lenient: only what CuPy has, with its parameters, and no mixing of the two."""

import inspect
import operator
from functools import partial
from types import SimpleNamespace

import numpy as np

from . import runtime

_CONVERTING = ("array", "asarray")


def _plain(x):
    if isinstance(x, list | tuple):
        return type(x)(map(_plain, x))
    assert not isinstance(x, np.ndarray), "CuPy does not take NumPy's arrays"
    return x.values if isinstance(x, Array) else x


def _wrapped(x):
    if isinstance(x, list | tuple):
        return type(x)(map(_wrapped, x))
    return Array(np.asarray(x)) if isinstance(x, np.ndarray | np.generic) else x


def _call(function, *arguments, **named):
    runtime.state.streams[-1].record().synchronize()
    return _wrapped(function(*_plain(arguments), **{name: _plain(x) for name, x in named.items()}))


class Array:
    __array_ufunc__ = None

    def __init__(self, values):
        self.values = values

    def __array__(self, *arguments, **named):
        raise TypeError("CuPy's arrays do not convert to NumPy's by themselves")

    def get(self):
        return self.values.copy()

    @property
    def data(self):
        return SimpleNamespace(ptr=self.values.ctypes.data)

    def __getattr__(self, name):
        import cupy

        documented, own = getattr(cupy.ndarray, name).__doc__, getattr(self.values, name)
        if not callable(own):
            return _wrapped(own)

        def method(*arguments, **named):
            assert all(f"{option}=" in documented.splitlines()[0] for option in named)
            return _call(own, *arguments, **named)

        return method

    def __iter__(self):
        return map(_wrapped, self.values)


_OPERATORS = (
    "add sub mul truediv floordiv mod matmul and or xor rshift lt le gt ge eq ne neg abs getitem setitem iadd ior"
)
for _name in _OPERATORS.split():
    _function = getattr(operator, f"__{_name}__")
    setattr(Array, f"__{_name}__", lambda *arguments, function=_function: _call(function, *arguments))
    setattr(Array, f"__r{_name}__", lambda a, b, function=_function: _call(function, b, a))
for _kind in (bool, int, float, len):
    setattr(Array, f"__{_kind.__name__}__", lambda self, kind=_kind: kind(self.values))


class _Function:
    def __init__(self, real, own):
        self._real, self._own = real, own

    def __getattr__(self, name):
        return _Function(getattr(self._real, name), getattr(self._own, name))

    def __call__(self, *arguments, **named):
        if inspect.isfunction(self._real):
            inspect.signature(self._real).bind(*arguments, **named)
        if self._own.__name__ in _CONVERTING and isinstance(arguments[0], np.ndarray):
            arguments = (Array(arguments[0].copy()), *arguments[1:])
        return _call(self._own, *arguments, **named)


class Module:
    def __init__(self, real, cuda):
        self._real, self.cuda = real, cuda

    def __getattr__(self, name):
        real = getattr(self._real, name)
        return real if isinstance(real, type) else _Function(real, getattr(np, name))

    def get_default_memory_pool(self):
        return SimpleNamespace(free_all_blocks=runtime.state.streams[-1].record().synchronize)

    def ndarray(self, shape, dtype, address):
        return _call(partial(np.reshape, runtime.view(address, 4 * int(np.prod(shape)), dtype)), shape)
