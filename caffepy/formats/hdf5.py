"""Named arrays in Caffe's HDF5 layout, under the groups `data` and `diff`."""

from typing import Any, BinaryIO

import numpy as np

from caffepy import limits
from caffepy.formats import files
from caffepy.formats.keyed import DIFF, NOTE, Arrays

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_GROUPS = {"data": "", "diff": DIFF}


def is_hdf5(content: memoryview) -> bool:
    return content[: len(_SIGNATURE)] == _SIGNATURE


class _CheckedFile(files.MemoryFile):
    """The HDF5 library loops for ever on a heap of strings in which an entry has no length."""

    def readinto(self, buffer: Any) -> int:
        heap = self._content[self._at :]
        if bytes(heap[:5]) == b"GCOL\x01":
            at, end = 16, min(len(heap), int.from_bytes(heap[8:16], "little"))
            while at + 16 <= end:
                size = int.from_bytes(heap[at + 8 : at + 16], "little")
                size = 16 + size + -size % 8 if any(heap[at : at + 2]) else size
                if not 0 < size <= end - at:
                    raise ValueError("its heap of strings is damaged")
                at += size
        return super().readinto(buffer)


def open_content(content: memoryview) -> Any:
    import h5py

    return h5py.File(_CheckedFile(content))


def has_layers(file: Any) -> bool:
    import h5py

    return isinstance(file.get("data"), h5py.Group)


def _place(key: str) -> str:
    return f"diff/{key.removesuffix(DIFF)}" if key.endswith(DIFF) else f"data/{key}"


def _datasets(file: Any) -> dict[str, Any]:
    import h5py

    if not has_layers(file):
        raise ValueError('it has no group "data"')
    found: dict[str, Any] = {}
    for group, suffix in _GROUPS.items():
        paths: list[str | bytes] = []
        if isinstance(file.get(group), h5py.Group):
            file[group].visit_links(paths.append)  # A layer's name may itself hold slashes.
        for path in paths:
            key = path if isinstance(path, str) else path.decode(errors="replace")
            elsewhere = isinstance(file[group].get(path, getlink=True), h5py.ExternalLink)
            if elsewhere or isinstance(item := file[group][path], h5py.Dataset):
                if elsewhere or item.external or item.is_virtual:
                    raise ValueError(f"{key} is kept in another file")
                # Caffe repeats a shared parameter's diff under the layers that only borrow it.
                if not suffix or (key in found and found[key].shape == item.shape):
                    found[key + suffix] = item
    return found


def read(content: memoryview) -> tuple[Arrays, str | None]:
    """Datasets that are stored plainly become views of the content."""
    import h5py

    arrays = Arrays()
    with open_content(content) as file:
        datasets = _datasets(file)
        limits.require_memory(sum(dataset.nbytes for dataset in datasets.values() if dataset.shape), "its arrays")
        for key, dataset in datasets.items():
            offset = dataset.id.get_offset()
            if offset and dataset.dtype.kind == "f" and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype):
                arrays[key] = np.frombuffer(content, dataset.dtype, dataset.size, offset).reshape(dataset.shape)
            else:
                arrays[key] = np.asarray(dataset)
        return arrays, file.attrs.get(NOTE)


def write(file: BinaryIO, arrays: Arrays, note: str | None, original: memoryview | None = None) -> None:
    """Whatever else the original holds is kept."""
    import h5py

    if original is None:
        with h5py.File(file, "w") as new:
            _fill(new, arrays, note, {})
        return
    with open_content(original) as old:
        datasets = _datasets(old)
        forms = [{key: (x.shape, x.dtype) for key, x in group.items()} for group in (arrays, datasets)]
        unshared = len({dataset.id for dataset in datasets.values()}) == len(datasets)
        # HDF5 never gives space back, so only plain datasets of the same size are overwritten.
        if forms[0] == forms[1] and unshared and not any(dataset.chunks for dataset in datasets.values()):
            file.write(original)
            with h5py.File(file, "r+") as new:
                for key, dataset in _datasets(new).items():
                    dataset[...] = arrays[key]
                if note and note != new.attrs.get(NOTE):
                    new.attrs[NOTE] = note
            return
        with h5py.File(file, "w") as new:
            _copy_the_rest(old, new)
            _fill(new, arrays, note, datasets)


def _fill(file: Any, arrays: Arrays, note: str | None, models: dict[str, Any]) -> None:
    file.require_group("data")
    for key, array in arrays.items():
        model = models.get(key)
        compressed = model is not None and model.compression and array.ndim and array.size
        dataset = file.create_dataset(_place(key), data=array, compression="gzip" if compressed else None)
        dataset.attrs.update({} if model is None else model.attrs)
    if note:
        file.attrs[NOTE] = note


def _copy_the_rest(old: Any, new: Any) -> None:
    import h5py

    def copy_group(path: str, item: Any) -> None:
        if isinstance(item, h5py.Group):
            new.require_group(item.name).attrs.update(item.attrs)

    new.attrs.update(old.attrs)
    for name in old:
        link = old.get(name, getlink=True)
        if not isinstance(link, h5py.HardLink):
            new[name] = link
        elif name in _GROUPS and isinstance(old[name], h5py.Group):
            copy_group(name, old[name])
            old[name].visititems(copy_group)
        else:
            old.copy(name, new)
