"""Runs the scripts under this Python, which must have the real pycaffe, and keeps their results."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import caffe

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    if "caffepy" in sys.modules or not hasattr(caffe._caffe, "Blob"):
        sys.exit("this Python has caffepy, and the results must come from the real pycaffe")
    for name in sys.argv[1:] or sorted(path.stem for path in HERE.glob("use_*.py")):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, "-B", str(HERE / (name + ".py"))], cwd=folder, check=True)
            shutil.copy(str(Path(folder, "results.npz")), str(HERE / "recorded" / (name + ".npz")))
