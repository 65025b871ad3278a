"""What back ends compile or choose, kept between processes. Losing any of it only costs time."""

import contextlib
import hashlib
import os
from pathlib import Path

_DIGEST_SIZE = 32


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def read(path: Path) -> bytes | None:
    try:
        with open(path, "rb") as file:
            if hasattr(os, "getuid") and os.fstat(file.fileno()).st_uid != os.getuid():
                return None  # Never run code that another user could have put there.
            checksum, content = file.read(_DIGEST_SIZE), file.read()
    except OSError:
        return None
    return content if checksum == _checksum(path, content) else None


def write(path: Path, content: bytes) -> None:
    """A torn or doubled write fails the checksum and is compiled again, so no lock is needed."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(_checksum(path, content) + content)
