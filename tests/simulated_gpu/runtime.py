"""Memory, streams and graphs, each as unhelpful as CUDA allows.

New memory holds NaN. Work runs only once somebody waits for it, and a graph's nodes run in any order
that its edges allow.
"""

import bisect
import ctypes
import mmap
import random
import threading
import weakref
from collections import Counter, defaultdict
from typing import ClassVar

import numpy as np

from caffepy.backends.cuda.program import width
from caffepy.backends.tensors import ARENA

SIZE = 2**35
_region = mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000)  # MAP_NORESERVE
BASE = ctypes.addressof(ctypes.c_char.from_buffer(_region))
_lock = threading.RLock()
_pinned = weakref.WeakValueDictionary()
_order = random.Random(0)
counts = Counter()
"""What the host has asked for so far."""


class _State(threading.local):
    declared = device = None

    def __init__(self):
        self.streams = []


state = _State()


def view(address, size, dtype=np.uint8):
    """The bytes must lie in one allocation."""
    start = Allocation.starts[bisect.bisect(Allocation.starts, address) - 1]
    assert start <= address and address + size <= start + Allocation.sizes[start], "outside any allocation"
    return np.frombuffer(_region, dtype, size // np.dtype(dtype).itemsize, address - BASE)


def declare(launch, addresses):
    """The first and the last byte of each tensor, and whether it is written."""
    state.declared = []
    for at, (tensor, address) in enumerate(zip(launch.tensors, addresses, strict=True)):
        if tensor.size:
            reach = [(size - 1) * stride for size, stride in zip(tensor.shape, tensor.strides, strict=True)]
            low, high = sum(min(0, x) for x in reach), sum(max(0, x) for x in reach) + 1
            assert tensor.offset + low >= 0 and (
                tensor.buffer.region != ARENA or tensor.offset + high <= tensor.buffer.size
            )
            unit = width(tensor.buffer.number_type)
            view(address + low * unit, (high - low) * unit)
            state.declared.append((address + low * unit, address + high * unit, at < launch.writes))


class Allocation:
    """As in CuPy's pool, a freed block serves the next request on the same stream at once."""

    starts: ClassVar = [BASE]
    sizes: ClassVar = {BASE: 0}
    free: ClassVar = defaultdict(list)
    limit = SIZE

    def __init__(self, size):
        stream = state.streams[-1]
        assert stream.capture is None, "allocation during a capture"
        if size > Allocation.limit:
            import cupy

            raise cupy.cuda.memory.OutOfMemoryError(size, 0)
        with _lock:
            pool = self.free[stream, size]
            if not pool:
                self.starts.append((self.starts[-1] + self.sizes[self.starts[-1]]) // 512 * 512 + 1024)
                self.sizes[self.starts[-1]] = size
                pool.append(self.starts[-1])
            self.ptr = address = pool.pop()
        stream.submit(lambda: view(address, size).fill(0xFF))
        weakref.finalize(self, pool.append, address)


def pinned(size):
    memory = np.full(size, 0xFF, np.uint8)
    _pinned[memory.ctypes.data] = memory
    return memory


def memcpy(target, source, size, kind, stream):
    stream = Stream.by_pointer[stream]
    assert stream.capture is None
    assert (
        kind
        == {(True, False): 1, (False, True): 2, (True, True): 3}[tuple(0 <= x - BASE < SIZE for x in (target, source))]
    )
    counts[("uploaded", "downloaded", "copied")[kind - 1]] += size
    for address in (target, source):
        if 0 <= address - BASE < SIZE:
            view(address, size)
    kept = _pinned.get(source if kind == 1 else target)
    counts["pinned"] += size * (kept is not None)
    if kind == 1 and kept is None:  # From pageable memory, the call takes a copy.
        source = ctypes.string_at(source, size)
    stream.submit(lambda kept=kept: ctypes.memmove(target, source, size))
    if kind == 2 and kept is None:
        stream.record().synchronize()


def memset(address, value, size, stream):
    Stream.by_pointer[stream].submit(lambda: view(address, size).fill(value))


class Device:
    compute_capability = "90"
    attributes: ClassVar = {"MultiProcessorCount": 2}
    """So few that small nets get the kernels of large ones."""

    def __init__(self, number):
        self.id = number


def set_device(number):
    state.device = number
    counts[f"chose GPU {number}"] += 1


class _Node:
    def __init__(self, work, after, capture):
        self.work, self.after, self.capture = work, [x for x in after if x], capture

    def synchronize(self):
        assert self.capture is None, "waiting during a capture"
        with _lock:
            stack = [self]
            while stack:
                if stack[-1].after:
                    stack.append(stack[-1].after.pop())
                elif (node := stack.pop()).work:
                    work, node.work = node.work, None
                    work()


class Stream:
    by_pointer: ClassVar = {}

    def __init__(self, *, non_blocking):
        self.ptr, self.device_id, self.capture, self._last = len(self.by_pointer) + 1, state.device, None, None
        self.by_pointer[self.ptr] = self

    def __enter__(self):
        state.streams.append(self)

    def __exit__(self, *exception):
        state.streams.pop()

    def submit(self, work, after=None):
        assert state.device == self.device_id, "the stream's device is not current"
        with _lock:
            self._last = _Node(work, [self._last, after], self.capture)
            if self.capture is not None:
                self.capture.nodes.append(self._last)
            return self._last

    def record(self):
        return self.submit(None)

    def wait_event(self, event):
        if event.capture is not None and self.capture is None:
            self._join(event.capture)
        assert event.capture is self.capture, "an edge into a capture from outside"
        self.submit(None, event)

    def synchronize(self):
        counts["waits"] += 1
        self.record().synchronize()

    def _join(self, graph):
        graph.streams[self], self.capture, self._last = self._last, graph, None

    def begin_capture(self):
        assert self.capture is None
        self._join(Graph())

    def end_capture(self):
        graph, joined = self.capture, {self._last}
        for node in reversed(graph.nodes):
            joined.update(node.after if node in joined else ())
        for stream, before in graph.streams.items():
            stream.capture, stream._last = None, before
        assert joined.issuperset(graph.nodes), "a stream did not join the capture's origin"
        counts["widest"] = max(counts["widest"], len(graph.streams))
        return graph


class Graph:
    def __init__(self):
        self.nodes, self.streams = [], {}

    def launch(self, stream):
        counts["graphs"] += 1
        stream.submit(self._run)

    def _run(self):
        waiting, followers = {node: len(node.after) for node in self.nodes}, defaultdict(list)
        for node in self.nodes:
            for earlier in node.after:
                followers[earlier].append(node)
        ready, hasty = [node for node in self.nodes if not node.after], _order.random() < 0.7
        while ready:  # Running one branch as far as it will go is likeliest to show a missing edge.
            node = ready.pop(-1 if hasty else _order.randrange(len(ready)))
            if node.work:
                node.work()
            for later in _order.sample(followers[node], len(followers[node])):
                waiting[later] -= 1
                ready += [later] * (not waiting[later])
