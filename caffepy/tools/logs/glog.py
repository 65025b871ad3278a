"""The lines and the files of glog, the library that Caffe logs with."""

import getpass
import os
import platform
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TextIO

SEVERITIES = ("INFO", "WARNING", "ERROR")
INFO, WARNING, ERROR = range(3)


def line(message: str, source: str, severity: int = INFO) -> str:
    """Parsers count on a prefix of four words, and on one line for each message."""
    prefix = f"{SEVERITIES[severity][0]}{datetime.now():%m%d %H:%M:%S.%f} {os.getpid():5} {source}.py:0]"
    return f"{prefix} {' '.join(message.splitlines())}"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "invalid-user"


class LogFiles:
    """One file for each severity, made at its first line. Each has the graver lines too."""

    def __init__(self, folder: Path, program: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._program = program
        self._files: list[TextIO] = []

    def _open(self, severity: str) -> TextIO:
        now, host = datetime.now(), platform.node()
        name = f"{self._program}.{host}.{_user()}.log.{severity}.{now:%Y%m%d-%H%M%S}.{os.getpid()}"
        file = (self._folder / name).open("a", buffering=1, encoding="utf-8")
        file.write(f"Log file created at: {now:%Y/%m/%d %H:%M:%S}\nRunning on machine: {host}\n")
        file.write("Log line format: [IWEF]mmdd hh:mm:ss.uuuuuu threadid file:line] msg\n")
        link = self._folder / f"{self._program}.{severity}"
        with suppress(OSError):  # Some file systems have no links.
            if link.is_symlink():
                link.unlink()
            link.symlink_to(name)
        return file

    def write(self, text: str, severity: int) -> None:
        self._files += map(self._open, SEVERITIES[len(self._files) : severity + 1])
        for file in self._files[: severity + 1]:
            with suppress(OSError):  # A full disk must not end a training run.
                file.write(f"{text}\n")

    def close(self) -> None:
        for file in self._files:
            with suppress(OSError):
                file.close()
