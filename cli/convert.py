"""caffepy convert"""

import random
from pathlib import Path

import click

from caffepy.errors import Error

from . import options
from .output import progress, report, shape_text, show


@click.group()
def convert() -> None:
    """Make a database of pictures, or its mean."""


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
    """Write the mean of a database's pictures, as a .binaryproto or a .npy."""
    import numpy as np

    from caffepy.data.databases import Database
    from caffepy.formats import blobproto, files
    from caffepy.tools.datasets import mean_picture

    database = Database.open(source)
    files.check_writable(output)
    with progress(database.count(), "picture") as advance:
        picture = mean_picture(database, advance).astype(np.float32)
    if output.suffix.lower() == ".npy":
        with files.write_atomically(output) as file:
            np.save(file, picture[0])
    else:
        blobproto.write_blob(output, picture)
    show(f"{output}: {shape_text(picture.shape)}, channel means {','.join(f'{x:g}' for x in picture.mean((0, 2, 3)))}")
