"""A program on a device. It runs launch by launch at first, and as CUDA graphs once it has run on the same memory."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from caffepy.backends.cuda import compiler
from caffepy.backends.cuda.device import LANES, Device, Event, Graph, Stream
from caffepy.backends.cuda.program import THREADS, Kernel, Launch, OnHost, Program, width
from caffepy.backends.cuda.schedule import Schedule
from caffepy.backends.tensors import ARENA, FIRST_EXTERNAL, FIXED, Tensor

_MOST_GRAPHS = 4


class Executable:
    """Make it and run it inside `with device:`."""

    def __init__(self, device: Device, program: Program) -> None:
        self._device = device
        self._launches = launches = program.launches
        self._schedule = Schedule(program)
        compiler.load(device, [launch.work.source for launch in launches if isinstance(launch.work, Kernel)])
        self._stretches: list[tuple[range, bool]] = []
        """Runs of launches, and whether they are host steps."""
        for on_host, run in groupby(range(len(launches)), lambda at: isinstance(launches[at].work, OnHost)):
            members = list(run)
            self._stretches.append((range(members[0], members[-1] + 1), on_host))
        self._graphs: OrderedDict[tuple[int, ...], dict[range, Graph]] = OrderedDict()

    def run(self, externals: Sequence[int] = ()) -> None:
        device = self._device
        bases = (device.arena(self._schedule.arena_size), *externals)
        # The first run also lets CUDA and cuDNN load what they need, which they must not do during a capture.
        graphs = self._graphs.get(bases)
        for launches, on_host in self._stretches:
            if graphs is None or on_host:
                for at in launches:
                    self._start(self._launches[at], bases, device.stream)
                continue
            if launches not in graphs:
                graphs[launches] = device.capture(partial(self._spread, launches, bases))
            graphs[launches].launch(device.stream)
        if graphs is None:
            self._graphs[bases] = {}
            if len(self._graphs) > _MOST_GRAPHS:
                self._graphs.popitem(last=False)
        self._graphs.move_to_end(bases)

    def _spread(self, launches: range, bases: Sequence[int]) -> None:
        """During a capture, events become the edges of the graph."""
        main, lanes = self._device.stream, self._device.lanes
        turns = self._schedule.turns(launches, LANES)
        awaited = {launch for turn in turns for launch in turn.waits}
        sides = [lanes[lane] for lane in sorted({turn.lane for turn in turns} - {0})]
        events: dict[int, Event] = {}
        fork = main.record()
        for side in sides:
            side.wait_event(fork)
        for at, lane, waits in turns:
            for other in waits:
                lanes[lane].wait_event(events[other])
            self._start(self._launches[at], bases, lanes[lane])
            if at in awaited:
                events[at] = lanes[lane].record()
        for side in sides:
            main.wait_event(side.record())

    def _address(self, tensor: Tensor, bases: Sequence[int]) -> int:
        buffer = tensor.buffer
        offset = tensor.offset * width(buffer.number_type)
        if buffer.region == ARENA:
            return bases[0] + self._schedule.starts.get(buffer, 0) + offset  # An empty one is never written.
        return offset + (buffer.array.address if buffer.region == FIXED else bases[1 + buffer.region - FIRST_EXTERNAL])

    def _start(self, launch: Launch, bases: Sequence[int], stream: Stream) -> None:
        work, addresses = launch.work, [self._address(tensor, bases) for tensor in launch.tensors]
        if isinstance(work, Kernel):
            function = compiler.function(self._device, work.source)
            function((*work.grid, 1), (THREADS, 1, 1), work.arguments(addresses), stream=stream)
        elif isinstance(work, OnHost):
            work.function(addresses)
        else:
            work(addresses, stream.ptr)
