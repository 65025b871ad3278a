"""A storage's copy on the GPU, and which of the two is current.

Values move only when the other side asks for them. While a user holds a view, that cannot be
known: so each pass then uploads what it reads, and downloads what it wrote.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from caffepy.backends.cuda.device import Block, Device, Event
from caffepy.graph.core import Array, Shape
from caffepy.storage import Floats, Shipped, Storage

LEAST_SHIPPED = 2**14
"""In floats. Less is neither pinned nor sent ahead, since CUDA sends it along with the command."""
_Uses = Sequence[tuple[Storage, Shape]]


class Mirror:
    """Both sides hold a prefix of the same flat array, as a blob that shrinks keeps its memory."""

    __slots__ = (
        "_ahead",
        "_block",
        "_current",
        "_moved",
        "_pinned",
        "_sending",
        "address",
        "device",
        "ready",
        "settled",
        "written",
    )

    def __init__(self, device: Device) -> None:
        self.device = device
        self.address = 0
        self.ready: Shape | None = None
        """A pass may read it in this shape, without further ado."""
        self.written: Shape | None = None
        """Likewise for writing."""
        self.settled = False
        """Some pass no longer looks at it."""
        self._block = Block(0, 0, None)
        self._current = 0
        """How many values are current here."""
        self._ahead = 0
        """How many of them the host lacks."""
        self._moved = False
        self._pinned: Floats | None = None
        self._sending: Event = None

    def _disturb(self) -> None:
        """Before its address, `ready` or `written` changes."""
        if self.settled:
            self.settled = False
            self.device.calm = object()

    def update_host(self, storage: Storage, writing: bool) -> None:
        if self._ahead or writing:
            self._disturb()
        if self._ahead or (writing and self._sending):
            with self.device:
                self._finish_sending()
                if self._ahead:
                    self.device.download(self._host(storage, self._ahead), self.address)
                    self._ahead, self.written = 0, None
        if writing:
            self._current, self.ready = 0, None

    def for_reading(self, storage: Storage, shape: Shape) -> None:
        self._disturb()
        count = math.prod(shape)
        if count > self._current or not self.address:
            storage.read(shape)
            self._make_room(count)
            self.device.upload(self.address, self._host(storage, count))
            self._sending = self.device.stream.record() if self._pinned is storage.memory else None
            self._current = count
        if storage.lent:
            self.update_host(storage, writing=True)
        else:
            self.ready = shape

    def for_writing(self, shape: Shape) -> None:
        """It counts as written only after `mark_written`, so that a pass that fails early loses nothing."""
        self._disturb()
        self._make_room(math.prod(shape))

    def mark_written(self, storage: Storage, shape: Shape) -> None:
        self._disturb()
        count = storage.reserve(shape).size
        self._current, self._ahead = max(self._current, count), max(self._ahead, count)
        self.ready = self.written = shape
        if storage.lent:
            self.update_host(storage, writing=True)

    def has(self, shape: Shape) -> bool:
        return self._current >= math.prod(shape)

    def _make_room(self, count: int) -> None:
        if 4 * count > self._block.size or not self.address:
            block = self.device.allocate(4 * count)
            if self._current:  # A pass may read it in a smaller shape than it writes.
                self.device.copy(block.address, self.address, 4 * self._current)
            self._block, self.address = block, block.address

    def _finish_sending(self) -> None:
        if self._sending:
            self._sending.synchronize()
            self._sending = None

    def _host(self, storage: Storage, count: int) -> Floats:
        """The memory for a transfer. What moves more than once, unlike most weights, is pinned where it lives."""
        if self._moved and count >= LEAST_SHIPPED and self._pinned is not storage.memory and not storage.lent:
            self._finish_sending()
            self._pinned = self.device.pinned(storage.memory.size)
            storage.move_to(self._pinned)
        self._moved = True
        return storage.memory[:count]


def mirror_on(device: Device, storage: Storage) -> Mirror:
    mirror = storage.mirror
    if not isinstance(mirror, Mirror) or mirror.device is not device:
        if mirror:
            mirror.update_host(storage, writing=True)
        mirror = storage.mirror = Mirror(device)
    return mirror


class Binding:
    """The storages of a pass. A step has thousands, so it stops looking at those that need nothing."""

    def __init__(self, device: Device, reads: _Uses, writes: _Uses) -> None:
        self._device = device
        self._uses = [*((*use, False) for use in reads), *((*use, True) for use in writes)]
        self._addresses = [0] * len(self._uses)
        self._watched: Sequence[int] = ()
        self._calm: object = None

    def run(self, work: Callable[[Sequence[int]], None]) -> None:
        """Call `work` with the address of each."""
        device, unmarked, busy = self._device, [], set[Mirror]()
        watched = self._watched if self._calm is device.calm else range(len(self._uses))
        self._calm, calm = None, device.calm
        for at in watched:
            storage, shape, writing = self._uses[at]
            mirror = mirror_on(device, storage)
            if writing and mirror.written != shape:
                mirror.for_writing(shape)
                unmarked.append((mirror, storage, shape))
            elif not writing and mirror.ready != shape:
                mirror.for_reading(storage, shape)
            else:
                continue
            busy.add(mirror)
        self._watched = []
        for at in watched:
            mirror = mirror_on(device, self._uses[at][0])
            self._addresses[at], mirror.settled = mirror.address, mirror not in busy
            self._watched += [at] * (mirror in busy)
        work(self._addresses)
        for mirror, storage, shape in unmarked:
            mirror.mark_written(storage, shape)
        self._calm = calm


def copy(device: Device, source: Storage, target: Storage, shape: Shape) -> None:
    if math.prod(shape) < LEAST_SHIPPED and not mirror_on(device, source).has(shape):  # Labels are checked on the host.
        target.view(shape)[...] = source.read(shape)
        return
    binding = Binding(device, [(source, shape)], [(target, shape)])
    binding.run(lambda addresses: device.copy(addresses[1], addresses[0], 4 * math.prod(shape)))


def ship(device: Device, values: Array) -> Floats:
    if values.size < LEAST_SHIPPED:
        return values  # type: ignore[no-any-return]
    pinned, block = device.send_ahead(values)
    shipped = pinned.view(Shipped)
    shipped.deliver, shipped.flags.writeable = partial(_deliver, device, block, pinned.shape), False
    return shipped


def _deliver(device: Device, block: Block, shape: Shape, storage: Storage) -> None:
    with device:
        Binding(device, [], [(storage, shape)]).run(lambda addresses: device.take_sent(addresses[0], block))
