"""caffepy run"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from caffepy import ranks
from caffepy.errors import Error

from . import options
from .output import as_json, note, progress, report, shape_text, show

if TYPE_CHECKING:
    from caffepy.tools.meaning import Finding


def _lines(name: str, finding: "Finding", in_pixels: bool) -> list[str]:
    if finding.classes is not None:
        return [f"{found.score:8.4f}  {found.label or f'class {found.number}'}" for found in finding.classes]
    if finding.boxes is not None:
        corners = "({:.0f}, {:.0f}) to ({:.0f}, {:.0f})" if in_pixels else "({:.3f}, {:.3f}) to ({:.3f}, {:.3f})"
        boxes = [
            f"{x.score:8.4f}  {x.label or f'class {x.number}'}  {corners.format(*x.corners)}" for x in finding.boxes
        ]
        return boxes or ["  no boxes"]
    facts = finding.as_json()
    if "values" in facts:
        return [f"  {name}: {shape_text(facts['shape'])}, values {' '.join(f'{x:.6g}' for x in facts['values'])}"]
    spread = "from {min:.6g} to {max:.6g}, mean {mean:.6g}".format_map(facts)
    return [f"  {name}: {shape_text(facts['shape'])}, {spread}"]


def _text(name: str, findings: "Mapping[str, Finding]", in_pixels: bool) -> str:
    lines = [name]
    for blob, finding in findings.items():
        needs_heading = len(findings) > 1 and (finding.classes is not None or finding.boxes is not None)
        lines += [f"  {blob}:"] * needs_heading + _lines(blob, finding, in_pixels)
    return "\n".join(lines)


@click.command()
@click.argument("net_path", metavar="NET", type=options.FILE)
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@options.weights
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="OUT.npz",
    callback=options.ending_in(".npz"),
    help="Save the blobs, by name.",
)
@click.option(
    "--blob", "blobs", multiple=True, metavar="NAME", help="A blob to give in place of the outputs. Repeatable."
)
@click.option("--labels", type=options.FILE, metavar="FILE", help="Class names: one a line, or SSD's label map.")
@click.option("--top", type=options.COUNT, metavar="K", help="Print the K best. Default: 5 classes, or all boxes.")
@click.option("--min-score", type=float, default=0.25, metavar="S", help="Print no box below this. Default: 0.25.")
@click.option("--mean", metavar="B,G,R|FILE", help="Subtract this from pictures.")
@click.option(
    "--scale", metavar="S", callback=options.checked_by("parse_scale"), help="Then multiply by this, such as 1/255."
)
@click.option("--rgb/--bgr", default=None, help="The channel order that the net takes. Default: BGR.")
@click.option(
    "--size", metavar="HxW|keep", callback=options.checked_by("parse_size"), help="Default: the net's input size."
)
@click.option("--batch-size", type=options.COUNT, metavar="N", help="Default: the net's own.")
@click.option("--annotate", type=options.FILE, metavar="DIR", help="Draw the results onto copies of the pictures.")
@options.runtime
@options.allow_python
@options.json
@options.over_ranks
def run(net_path: Path, inputs: tuple[str, ...], weights: Path | None, json_output: bool, **given: Any) -> None:
    """Run a net on pictures or arrays.

    An INPUT is a picture, a folder of pictures, a .npy file, a .npz file keyed by input name, or
    name=FILE. With no INPUT the net makes one pass on random data.
    """
    from caffepy.tools.pictures import Recipe, parse_scale
    from caffepy.tools.running import Job

    scale = given.pop("scale")
    recipe = Recipe(given.pop("mean"), scale and parse_scale(scale), given.pop("rgb"), given.pop("size"))
    wishes = {
        name: given.pop(name) for name in ("output", "blobs", "labels", "top", "min_score", "batch_size", "annotate")
    }
    net, weights = options.open_net(net_path, weights, **given)
    job = Job(net, weights, inputs, recipe, seed=given["seed"], **wishes)
    for line in job.notes:
        note(line)
    failures: list[Error] = []

    def skip(error: Error) -> None:
        failures.append(error)
        report(error)

    opening = "["
    with progress(job.count, "sample", wanted=not sys.stdout.isatty()) as advance:
        try:
            for sample, findings in job.results(skip):
                if json_output:
                    outputs = {name: finding.as_json() for name, finding in findings.items()}
                    click.echo(f"{opening}\n{as_json({'input': sample.name, 'outputs': outputs})}", nl=False)
                    opening = ","
                else:
                    show(_text(sample.name, findings, sample.size is not None))
                advance()
        finally:
            if opening != "[":
                show("\n]")
    failed = sum(ranks.current().gathered(len(failures)))
    if failed and job.count > 1:
        raise Error(f"{failed} of {job.count} pictures could not be read, and have no row in the results")
    if failed:
        raise click.exceptions.Exit(1)
