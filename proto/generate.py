"""Compile caffe.proto into caffepy/schema/. With --check, only say whether that is up to date."""

import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCHEMA = HERE.parent / "caffepy" / "schema"
STUB_HEADER = b"# Generated from proto/caffe.proto by `make schema`.\n# mypy: ignore-errors\n"


def generate() -> dict[Path, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        descriptors = Path(scratch, "caffe.binpb")
        options = [f"--descriptor_set_out={descriptors}", f"--pyi_out={scratch}", "-I.", "caffe.proto"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options], cwd=HERE, check=True)
        return {
            SCHEMA / "caffe.binpb": descriptors.read_bytes(),
            SCHEMA / "messages.pyi": STUB_HEADER + Path(scratch, "caffe_pb2.pyi").read_bytes(),
        }


def main() -> None:
    for path, content in generate().items():
        if "--check" not in sys.argv:
            path.write_bytes(content)
        elif not path.exists() or path.read_bytes() != content:
            sys.exit(f"{path.name} is out of date: run `make schema`")


if __name__ == "__main__":
    main()
