"""Whether a file is still the one that was opened, so that no result mixes two versions of it."""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from corrsieve.errors import InputError

# A worker on another machine may hold a copy, which is judged by how that worker first saw it.
_COPIES: dict["Stamp", "Stamp"] = {}


@dataclass(frozen=True)
class Stamp:
    """The empty stamp, which a pipe or a folder has, accepts any file."""

    host: str = ""
    inode: int = 0
    size: int = 0
    modified: int = 0

    @classmethod
    def of(cls, file: Path | int | None) -> "Stamp":
        if file is None or not stat.S_ISREG((facts := os.stat(file)).st_mode):  # noqa: PTH116
            return cls()
        return cls(socket.gethostname(), facts.st_ino, facts.st_size, facts.st_mtime_ns)

    def verify(self, file: Path | int | None) -> None:
        if not self.host:
            return
        now = Stamp.of(file)
        expected = self if now.host == self.host else _COPIES.setdefault(self, now)
        if now != expected or now.size != self.size:
            raise InputError(
                "it was changed or replaced after it was opened: start again once it is at rest"
            )

    @contextmanager
    def guard(self, file: Path | int | None) -> Iterator[None]:
        """Verify after the body, also where it failed, since a change may be why."""
        try:
            yield
        finally:
            self.verify(file)


ANY_FILE = Stamp()
