"""The tools that come with the `caffe` binary."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from click import UsageError

from caffepy.errors import Error

from ..test import require_data_and_weights
from .flags import Flag, listed
from .nets import NET_FLAGS, open_net
from .program import Call, Log, Program

if TYPE_CHECKING:
    from caffepy.blob import Floats

_BACKEND = Flag(str, "lmdb", "The kind of database.", ("lmdb", "leveldb"))
_ENCODINGS = {"jpg": "jpeg", "jpeg": "jpeg", "png": "png", "bmp": "bmp"}
_ENCODE_TYPE = Flag(str, choices=tuple(_ENCODINGS))


class _Counter:
    def __init__(self, log: Log, interval: int) -> None:
        self.count = 0
        self._log = log
        self._interval = interval

    def advance(self) -> None:
        self.count += 1
        if self.count % self._interval == 0:
            self._log.info(f"Processed {self.count} files.")

    def finish(self, failures: int = 0) -> None:
        if self.count % self._interval or failures:
            self._log.info(f"Processed {self.count - failures} files.")


def _convert_imageset(call: Call) -> None:
    flags, (root, list_path, database), log = call.flags, call.arguments, call.log
    if bool(flags.resize_height > 0) != bool(flags.resize_width > 0):
        raise UsageError("-resize_height and -resize_width must be given together")
    suffix = _ENCODE_TYPE.value("-encode_type", (flags.encode_type or "").lstrip("."))
    from caffepy.data.databases import write_database
    from caffepy.data.image_lists import read_list
    from caffepy.tools.datasets import OWN_ENCODING, picture_records

    entries, failures, counter = read_list(list_path, may_lack_labels=True), list[Error](), _Counter(log, 1000)
    if flags.shuffle:
        log.info("Shuffling data")
        random.Random(flags.seed).shuffle(entries)
    log.info(f"A total of {len(entries)} images.")

    def skip(error: Error) -> None:
        failures.append(error)
        log.warning(error.message)

    size = (flags.resize_height, flags.resize_width) if flags.resize_height > 0 else None
    encoding = _ENCODINGS[suffix] if suffix else OWN_ENCODING if flags.encoded else None
    records = picture_records(
        root, entries, counter.advance, skip, grey=flags.gray, size=size, encoding=encoding, one_size=flags.check_size
    )
    write_database(Path(database), flags.backend.upper(), records)
    counter.finish(len(failures))
    if failures:
        raise Error(f"{database} lacks {len(failures)} of the {len(entries)} pictures, which could not be read")


def _compute_image_mean(call: Call) -> None:
    from caffepy.data.databases import Database
    from caffepy.formats import blobproto, files
    from caffepy.tools.datasets import mean_picture

    (source, *outputs), log = call.arguments, call.log
    database, counter = Database.open(source), _Counter(log, 10000)
    for output in outputs:
        files.check_output(output, ".binaryproto", ".npy")
    log.info("Starting iteration")
    picture = mean_picture(database, counter.advance)
    counter.finish()
    for output in outputs:
        log.info(f"Write to {output}")
        blobproto.write_blob(output, picture)
    log.info(f"Number of channels: {picture.shape[1]}")
    for channel, mean in enumerate(picture.mean((0, 2, 3))):
        log.info(f"mean_value channel [{channel}]: {mean:g}")


def _extract_features(call: Call) -> None:
    weights, model, blobs, databases, batches, backend, *place = call.arguments
    names, paths = listed(blobs), [Path(name) for name in listed(databases)]
    if len(names) != len(paths) or not names:
        raise UsageError(f"BLOBS and DBS must be lists of one length, got {len(names)} and {len(paths)}")
    count, backend = Flag(int, least=1).value("BATCHES", batches), _BACKEND.value("DB_TYPE", backend)
    mode = Flag(str, choices=("CPU", "GPU")).value("the device", place[0]) if place else "CPU"
    from caffepy.tools.datasets import write_features

    net = open_net(call, model, "TEST", weights, [*place, "0"][1] if mode == "GPU" else None)
    require_data_and_weights(net, Path(weights))

    def features() -> "Iterator[list[Floats]]":
        call.log.info("Extracting Features")
        for _ in range(count):
            results = net.infer({}, names)
            yield [results[name] for name in names]

    for name, rows in zip(names, write_features(paths, backend.upper(), features()), strict=True):
        call.log.info(f"Extracted features of {rows} query images for feature blob {name}")
    call.log.info("Successfully extracted the features!")


def _upgrade(function: str, kind: str, call: Call) -> None:
    from caffepy.tools.converting import upgrading

    source, output = map(Path, call.arguments)
    upgrade: Callable[[Path, Path, Callable[[str], None]], bool] = getattr(upgrading, function)
    if not upgrade(source, output, call.log.warning):
        call.log.info(f"File already in latest proto format: {source}")
    call.log.info(f"Wrote upgraded {kind} proto to {output}")


def _upgrader(name: str, function: str, kind: str) -> Program:
    return Program(name, "IN OUT", range(2, 3), {}, partial(_upgrade, function, kind))


_IMAGESET_FLAGS = {
    "resize_height": Flag(int, 0, "With -resize_width, the size to store the pictures at."),
    "resize_width": Flag(int, 0, "See -resize_height."),
    "shuffle": Flag(bool, False, "Store them in random order."),
    "seed": Flag(int, 0, "For -shuffle."),
    "gray": Flag(bool, False, "Store one channel."),
    "backend": _BACKEND,
    "check_size": Flag(bool, False, "Fail unless all have one size."),
    "encoded": Flag(bool, False, "Store each compressed, in its own format."),
    "encode_type": Flag(str, help="Store each as jpg, png or bmp."),
}
_FEATURES_USAGE = "WEIGHTS NET BLOBS DBS BATCHES DB_TYPE [CPU|GPU] [ID]"

CONVERT_IMAGESET = Program("convert_imageset", "[FLAGS] ROOT LIST DB", range(3, 4), _IMAGESET_FLAGS, _convert_imageset)
COMPUTE_IMAGE_MEAN = Program(
    "compute_image_mean", "DB [OUT]", range(1, 3), {"backend": _BACKEND._replace(help="")}, _compute_image_mean
)
EXTRACT_FEATURES = Program("extract_features", _FEATURES_USAGE, range(6, 9), NET_FLAGS, _extract_features)
UPGRADE_NET_PROTO_TEXT = _upgrader("upgrade_net_proto_text", "upgrade_net_text", "NetParameter text")
UPGRADE_NET_PROTO_BINARY = _upgrader("upgrade_net_proto_binary", "upgrade_net_binary", "NetParameter binary")
UPGRADE_SOLVER_PROTO_TEXT = _upgrader("upgrade_solver_proto_text", "upgrade_solver_text", "SolverParameter text")
