"""Text that is too long to hold, kept in a scratch file."""

import io
import mmap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from corrsieve.errors import InputError
from corrsieve.files.opening import read_bytes, through_compression, to_utf8
from corrsieve.files.options import IN_BLOCKS, NoRoomError, ReadOptions
from corrsieve.runtime.memory import format_size
from corrsieve.tables.scratch import Scratch, has_scratch_room, release

_PIECE_BYTES = 1 << 20
# Judging the first lines takes about this many times the length of one.
_COPIES_OF_A_LINE = 100
_BYTES_PER_LINE = 16


class LongText(mmap.mmap):
    """UTF-8 that answers as `bytes` would, and lets go of the pages that it has looked through."""

    @classmethod
    def of(cls, pieces: Iterable[bytes]) -> "Text":
        scratch = Scratch()
        for piece in pieces:
            scratch.write(piece)
            if not has_scratch_room(scratch.size):
                raise NoRoomError(
                    f"its text of {format_size(scratch.size)} or more fits neither in memory nor "
                    f"in a scratch file: set TMPDIR, or {IN_BLOCKS}"
                )
        return cls(scratch.file.fileno(), 0, access=mmap.ACCESS_READ) if scratch.size else b""

    def piece(self, start: int, size: int = _PIECE_BYTES) -> bytes:
        piece = self[start : start + size]
        release(self, start, start + size)
        return piece

    def runs(self, start: int, size: int, quoted: bool) -> Iterator[bytes]:
        """Whole lines, about `size` bytes at a time. If `quoted`, none ends within quotes."""
        run = b""
        while piece := self.piece(start, size):
            start, run = start + len(piece), run + piece
            end = len(run) if start == len(self) else _end_of_lines(run)
            if end and not (quoted and run.count(b'"', 0, end) % 2):
                yield run[:end]
                run = run[end:]

    def count(self, byte: bytes, start: int = 0) -> int:
        return sum(self.piece(at).count(byte) for at in range(start, len(self), _PIECE_BYTES))

    def __contains__(self, byte: Any) -> bool:
        return self.count(byte) > 0

    def stream(self, start: int) -> IO[bytes]:
        return io.BufferedReader(_Stream(self, start), _PIECE_BYTES)


Text = bytes | LongText


class _Stream(io.RawIOBase):
    def __init__(self, text: LongText, start: int) -> None:
        self._text, self._start = text, start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._text.piece(self._start, len(buffer))
        buffer[: len(piece)] = piece
        self._start += len(piece)
        return len(piece)


def read_text(path: Path | None, options: ReadOptions, copies: int) -> Text:
    """A file's text, unpacked and as UTF-8. To hold it, there must be room for `copies` of it."""
    try:
        return to_utf8(read_bytes(path, options, copies), options.encoding)
    except NoRoomError:
        if path is None or not path.is_file():  # What was read of a pipe is gone.
            raise
    with path.open("rb") as file, through_compression(file, path, "r") as stream:
        return LongText.of(_decoded_lines(stream, options))


def _decoded_lines(stream: IO[bytes], options: ReadOptions) -> Iterator[bytes]:
    rest, lines = b"", 0
    while piece := stream.read(_PIECE_BYTES):
        if piece.startswith((b"\xff\xfe", b"\xfe\xff")) and b"\0" in piece:
            raise InputError("it is UTF-16 and too long for the memory: save it as UTF-8")
        rest, lines = rest + piece, lines + piece.count(b"\n")
        options.require_room(_BYTES_PER_LINE * lines, f"its {lines:,} lines or more")
        if end := _end_of_lines(rest):
            yield to_utf8(rest[:end], options.encoding)
            rest = rest[end:]
        options.require_room(
            _COPIES_OF_A_LINE * len(rest), f"a line of {format_size(len(rest))} or more"
        )
    if rest:
        yield to_utf8(rest, options.encoding)


def _end_of_lines(text: bytes) -> int:
    return (text.rfind(b"\n") + 1) or (text.rfind(b"\r", 0, -1) + 1)
