"""What back ends compile or choose, kept between processes. Losing any of it only costs time.

Much of it is machine code, so nothing is read that another user could have written or put in place.
"""

import contextlib
import hashlib
import os
import stat
from pathlib import Path

_DIGEST_SIZE = 32
_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


def source_digest(*patterns: str) -> str:
    """Of the package's files that match. In a key, it keeps what other code made from being found."""
    package = Path(__file__).parents[1]
    paths = (path for pattern in patterns for path in sorted(package.glob(pattern)))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _is_private(status: os.stat_result) -> bool:
    """Windows has neither owners nor modes of this kind."""
    return not hasattr(os, "geteuid") or (status.st_uid == os.geteuid() and not status.st_mode & _OTHERS_WRITE)


def _is_private_folder(folder: Path) -> bool:
    """A link does not count, since anyone who can write beside it can make one."""
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and _is_private(status)


def _open(path: str, flags: int) -> int:
    """It follows no link, and does not wait on a pipe."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0), 0o600)


def read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError), open(path, "rb", opener=_open) as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and _is_private(status) and _is_private_folder(path.parent):
            checksum, content = file.read(_DIGEST_SIZE), file.read()
            return content if checksum == _checksum(path, content) else None
    return None


def write(path: Path, content: bytes) -> None:
    """A torn or doubled write fails the checksum and is compiled again, so no lock is needed."""
    with contextlib.suppress(OSError):
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private_folder(path.parent):
            path.unlink(missing_ok=True)
            with open(path, "xb", opener=_open) as file:
                file.write(_checksum(path, content) + content)
