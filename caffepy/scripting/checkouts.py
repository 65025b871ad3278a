"""`import caffe` in a script that has put a Caffe checkout first on `sys.path`.

caffepy.pth asks `find` at that import, and costs other programs nothing.
"""

import re
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path

_OURS = Path(__file__).parents[2] / "caffe"


def _is_dead(folder: Path) -> bool:
    """Whether it holds pycaffe with no build for this Python. Loading one to find out could crash the process."""
    linked = re.compile(rb"python%d\.?%d" % sys.version_info[:2])
    builds = [*folder.glob("_caffe*.so"), *folder.glob("_caffe*.pyd")]
    return (folder / "pycaffe.py").exists() and not any(x.is_file() and linked.search(x.read_bytes()) for x in builds)


def find() -> ModuleSpec | None:
    """caffepy's `caffe` in place of one that cannot work, or None to let Python import what it finds."""
    found = PathFinder.find_spec("caffe")
    if found is None:
        return None
    folders = [str(_OURS)]
    if found.origin:  # Otherwise it is a mere folder of that name, such as the root of a checkout.
        folder = Path(found.origin).parent
        if not found.submodule_search_locations or folder == _OURS or not _is_dead(folder):
            return None
        folders.append(str(folder))  # A fork's own modules, such as SSD's model_libs, stay importable.
    return spec_from_file_location("caffe", _OURS / "__init__.py", submodule_search_locations=folders)
