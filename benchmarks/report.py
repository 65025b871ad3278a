"""Run the benchmarks, and write their tables into docs/performance.md. Start it in the repository, on an idle machine.

That page names each table's command in a line `<!-- python benchmarks/... -->`, and the table reaches to the next line
`<!-- end -->`. A command that needs a variable which is not set is left out.

    PUBLIC   published nets: models/NAME/net.prototxt with their weights, and prototxt/ with its index.tsv
    CAFFE    the folder of a real Caffe's binaries
    PHOTO    a photograph
"""

import argparse
import compileall
import csv
import glob
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

from racing import MODELS, free_the_peers

ROOT = Path(__file__).parents[1]
PAGE, CHART = ROOT / "docs" / "performance.md", ROOT / "docs" / "speed.svg"
BLOCK = re.compile(r"<!-- (python .*?) -->\n(.*?)<!-- end -->", re.DOTALL)
SEVEN = ["resnet50", "googlenet", "vgg16", "alexnet", "squeezenet11", "mobilenet_v1", "mobilenet_v2"]


def variables(scratch):
    found = {name: os.environ[name] for name in ("PUBLIC", "CAFFE", "PHOTO") if name in os.environ}
    found |= {"TMP": scratch, "NETS": MODELS, "SEVEN": " ".join(f"{MODELS}/{name}.prototxt" for name in SEVEN)}
    if "PUBLIC" in found:
        with open(f"{found['PUBLIC']}/prototxt/index.tsv") as index:
            names = [row["file"] for row in csv.DictReader(index, delimiter="\t") if row["kind"] == "deploy"]
        found["OTHERS"] = " ".join(f"{found['PUBLIC']}/prototxt/{x}" for x in names if Path(x).stem not in SEVEN)
    return found


def output_of(line):
    """Of the last of the commands that && joins."""
    for command in line.split("&&"):
        _, *words = (path for word in command.split() for path in sorted(glob.glob(word)) or [word])
        output = subprocess.run([sys.executable, *words], stdout=subprocess.PIPE, text=True, check=True).stdout
    return output


def draw_chart(table):
    """Each engine's speed on the seven nets, over OpenCV's."""
    import matplotlib.pyplot as plt

    (_, *engines), _, *rows = (line.strip("| ").split(" | ")[:5] for line in table.split("\n") if line[:1] == "|")
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "axes.spines.top": 0, "axes.spines.right": 0}):
        figure, axes = plt.subplots(figsize=(9, 3), layout="constrained")
        for at, colour in enumerate(("#d1495b", "#b8c0c8", "#7f9cb5", "#30638e")):
            speeds = [float(row[2]) / float(row[1 + at]) for row in rows]
            bars = axes.bar([net + 0.21 * (at - 1.5) for net in range(len(rows))], speeds, 0.2, color=colour)
            axes.bar_label(bars, fmt="%.1f", fontsize=8)
        axes.set_xticks(range(len(rows)), [row[0] for row in rows])
        axes.set_ylabel("Speed, with OpenCV's as 1")
        figure.legend(engines, loc="outside upper center", ncols=4, frameon=False)
        figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD", help="Only the commands that hold one of these.")
    args = parser.parse_args()
    free_the_peers()
    for package in ("caffepy", "cli"):  # As pip does, since start-up is timed.
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        known = variables(scratch)
        for command, _ in BLOCK.findall(PAGE.read_text()):
            wanted = any(word in command for word in args.words or [""])
            if wanted and set(Template(command).get_identifiers()) <= known.keys():
                print(command, flush=True)
                line = Template(command).substitute(known)
                block, page = f"<!-- {command} -->\n\n{output_of(line)}\n<!-- end -->", PAGE.read_text()
                start, end = next(found.span() for found in BLOCK.finditer(page) if found[1] == command)
                PAGE.write_text(page[:start] + block + page[end:])
    draw_chart(BLOCK.search(PAGE.read_text())[2])


if __name__ == "__main__":
    main()
