"""caffepy convert"""

import random
from pathlib import Path
from typing import Any

import click

from caffepy.errors import Error, InputError

from . import options
from .convert_net import net
from .convert_onnx import onnx
from .output import note, progress, report, shape_text, show


@click.group(commands=[net, onnx])
def convert() -> None:
    """Convert weights, means and nets, export to ONNX, or make a database of pictures."""


@convert.command()
@click.argument("source", metavar="IN", type=options.FILE)
@click.argument("output", metavar="OUT", type=options.FILE)
@click.option("--dtype", type=click.Choice(["float32", "float64", "float16"]), help="The number type.")
@click.option(
    "--exclude", multiple=True, metavar="LAYER", help="A name, pattern or type that --dtype leaves alone. Repeatable."
)
@click.option("--encoding", type=click.Choice(["packed", "raw"]), help="BVLC Caffe's, or NVCaffe's and OpenCV's.")
@click.option("--legacy-shapes/--nd-shapes", default=None, help="Four axes for every blob, or its own.")
@click.option(
    "--schema",
    type=click.Choice(["current", "v1", "v0"], case_sensitive=False),
    help="The generation of layers. v1 and v0 come with legacy shapes.",
)
@click.option("--compact/--dense", default=None, help="Leave out the zeros, in .npz or .safetensors.")
@click.option(
    "--format",
    "container",
    type=click.Choice(["caffemodel", "hdf5", "npz", "safetensors", "binaryproto", "npy"], case_sensitive=False),
    help="Default: what OUT's suffix names.",
)
@click.option("--net", type=options.FILE, metavar="NET", help="Supplies types, shapes and shared blobs that IN lacks.")
@options.allow_python
def weights(source: Path, output: Path, **choices: Any) -> None:
    """Store weights, or a mean, in another format.

    OUT ends in .caffemodel, .h5, .npz or .safetensors; for a mean, in .binaryproto or .npy.
    What no option names stays as it is in IN. OUT may be IN.
    """
    from caffepy.tools.converting import weights_files

    try:
        request = weights_files.Request(**choices).settled(source, output)
    except InputError as error:
        raise click.UsageError(error.message) from None
    show(f"{output}: {weights_files.convert(source, output, request, lambda text: note(f'warning: {text}'))}")


@convert.command()
@click.argument("root", type=options.FILE)
@click.argument("list_path", metavar="LIST", type=options.FILE)
@click.argument("database", metavar="DB", type=options.FILE)
@click.option(
    "--size", metavar="HxW", default="keep", callback=options.checked_by("parse_size"), help="Resize to this."
)
@click.option("--gray", is_flag=True, help="Store one channel.")
@click.option("--shuffle", is_flag=True, help="Store them in random order, as training needs.")
@click.option("--seed", type=int, default=0, metavar="N", help="For --shuffle. Default: 0.")
@click.option("--encode", type=click.Choice(["png", "jpeg"]), help="Compress each picture.")
@click.option(
    "--backend", type=click.Choice(["lmdb", "leveldb"], case_sensitive=False), default="lmdb", help="Default: lmdb."
)
def images(
    root: Path,
    list_path: Path,
    database: Path,
    size: str,
    gray: bool,
    shuffle: bool,
    seed: int,
    encode: str | None,
    backend: str,
) -> None:
    """Store the pictures of LIST in a new database.

    Each line of LIST is a path below ROOT, a space and a label.
    """
    from caffepy.data.databases import write_database
    from caffepy.data.image_lists import read_list
    from caffepy.tools.datasets import picture_records
    from caffepy.tools.pictures import parse_size

    entries, failures = read_list(list_path), list[Error]()
    if shuffle:
        random.Random(seed).shuffle(entries)

    def skip(error: Error) -> None:
        failures.append(error)
        report(error)

    with progress(len(entries), "picture") as advance:
        records = picture_records(root, entries, advance, skip, grey=gray, size=parse_size(size), encoding=encode)
        write_database(database, backend.upper(), records)
    show(f"{database}: {len(entries) - len(failures)} pictures")
    if failures:
        raise Error(f"{len(failures)} of {len(entries)} pictures could not be read, and are not in the database")


@convert.command()
@click.argument("source", metavar="DB", type=options.FILE)
@click.argument("output", metavar="OUT", type=options.FILE)
def mean(source: Path, output: Path) -> None:
    """Write the mean of a database's pictures, as a .binaryproto or a .npy.

    Given one of those in place of DB, it converts that.
    """
    from caffepy.formats import files

    files.check_output(output, ".binaryproto", ".npy")
    if source.is_file() and source.suffix.lower() in (".binaryproto", ".npy"):
        from caffepy.tools.converting.weights_files import Request, convert_blob

        container = "npy" if output.suffix.lower() == ".npy" else "binaryproto"
        show(f"{output}: {convert_blob(source, output, Request(container=container))}")
        return

    import numpy as np

    from caffepy.data.databases import Database
    from caffepy.formats import blobproto
    from caffepy.tools.datasets import mean_picture

    database = Database.open(source)
    with progress(database.count(), "picture") as advance:
        picture = mean_picture(database, advance).astype(np.float32)
    if output.suffix.lower() == ".npy":
        with files.write_atomically(output) as file:
            np.save(file, picture[0])
    else:
        blobproto.write_blob(output, picture)
    show(f"{output}: {shape_text(picture.shape)}, channel means {','.join(f'{x:g}' for x in picture.mean((0, 2, 3)))}")
