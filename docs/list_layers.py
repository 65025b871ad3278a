"""Write layers.md from the registry. With --check, fail if it is out of date."""

import inspect
import sys
from pathlib import Path

from caffepy.layers import registry, unsupported

HEAD = """# Layer types

`docs/list_layers.py` writes this page from the registry. Every type runs on the CPU and on a GPU, forward and, where
the original does, backward. [models.md](models.md) has the forks' options, and where caffepy departs from them.

| Type | Origin | Bottoms | Tops | Note |
|---|---|---|---|---|
"""
MISSING = """
## Not yet

Files with these types parse, and using one is an error that names it and its fork.

| Origin | Types |
|---|---|
"""


def count(allowed):
    least, most = (allowed, allowed) if isinstance(allowed, int) else allowed
    return f"{least}" if least == most else f"{least}+" if most is None else f"{least}-{most}"


def row(kind):
    name = f"Python: `{kind.name}`" if "." in kind.name else kind.name
    note = " ".join(inspect.cleandoc(kind.function.__doc__ or "").split("\n\n")[0].split()).replace("|", r"\|")
    return f"| {name} | {kind.origin} | {count(kind.bottoms)} | {count(kind.tops)} | {note} |\n"


def page():
    kinds = sorted(registry.all_types(), key=lambda kind: ("." in kind.name, kind.name.lower()))
    missing = [f"| {fork} | {', '.join(names.split())} |\n" for fork, names in unsupported.FORK_LAYERS.items()]
    return "".join([HEAD, *map(row, kinds), MISSING, *missing])


path = Path(__file__).with_name("layers.md")
if "--check" not in sys.argv:
    path.write_text(page(), encoding="utf-8")
elif path.read_text(encoding="utf-8") != page():
    sys.exit("docs/layers.md is out of date: run `make layer-list`")
