"""Blobs can outlive their net, and still have to hold what its last pass skipped."""

import weakref
from collections.abc import Collection, Mapping

from caffepy.backends import Backend, DeviceBackend
from caffepy.blob import Storage
from caffepy.graph.core import Value
from caffepy.net.passes import compile_pass


class Estate:
    """Only the skipped storages hold it, and it holds none of them, so it goes with the last."""

    def __init__(
        self,
        backend: Backend | DeviceBackend,
        writes: Mapping[Storage, Value],
        copies: Mapping[Storage, Storage],
        weights: Collection[Storage],
    ) -> None:
        self._backend, self._copies = backend, copies
        self._writes = weakref.WeakKeyDictionary(writes)
        for storage in writes:
            storage.keeper = self
        for storage in (*writes, *weights):
            storage.observe(self)

    def before_access(self, storage: Storage) -> None:
        writes = dict(self._writes)
        compile_pass(self._backend, writes)(self._copies)
        for heir in writes:
            heir.keeper = None
