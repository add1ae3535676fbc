"""A PLINK 1 set: genotypes in a .bed file, variants in a .bim, and people in a .fam."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError, explaining
from corrsieve.files.genotypes.panel import BATCH, EVERY, Panel, ids_and_loci, panel_of
from corrsieve.files.opening import to_utf8
from corrsieve.tables.stamps import ANY_FILE, Stamp

SIGNATURE = b"l\x1b"
HEADER = SIGNATURE + b"\x01"
_FIELDS = 6
_MAPPED_BYTES = 1 << 22
_BIM = [("chromosome", object), ("id", object), ("position", np.float64)]


@dataclass(frozen=True)
class BedCalls:
    """It maps a window of the file at a time, because mapped pages count as memory in use."""

    path: Path
    stamp: Stamp

    def fill(self, variants: np.ndarray, out: np.ndarray) -> None:
        size, start = out.shape[1], 0
        with explaining(self.path), self.path.open("rb") as file:
            while start < len(variants):
                self.stamp.verify(file.fileno())
                first = int(variants[start])
                stop = int(variants.searchsorted(first + _MAPPED_BYTES // size, "right"))
                shape = int(variants[stop - 1]) + 1 - first, size
                window = np.asarray(np.memmap(file, "u1", "r", len(HEADER) + first * size, shape))
                is_run = len(window) == stop - start
                out[start:stop] = window if is_run else window[variants[start:stop] - first]
                start = stop
            self.stamp.verify(file.fileno())


def is_bed(path: Path) -> bool:
    """Intervals in text have the same extension."""
    if path.suffix.lower() != ".bed" or not os.access(path, os.R_OK) or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE or path.with_suffix(".bim").exists()


def read_bed(path: Path) -> Panel:
    stamp, bim, fam = Stamp.of(path), path.with_suffix(".bim"), path.with_suffix(".fam")
    with path.open("rb") as file:
        header = file.read(len(HEADER))
    if header != HEADER:
        raise InputError(
            "it is sample-major: convert it with plink --make-bed"
            if header == SIGNATURE + b"\0"
            else "it does not start as a PLINK .bed file does: it is cut short or of another format"
        )
    people, (names, loci) = [*fields_of(fam, ANY_FILE)], ids_and_loci(_read_bim(bim))
    if people:
        _require_fit(stamp.size - len(HEADER), len(people), len(names), bim, fam)
        _require_no_one_else(path, len(people), len(names), fam)
    calls = BedCalls(path.absolute(), stamp)
    return panel_of(calls, people, partial(fields_of, bim, Stamp.of(bim)), known=(names, loci))


def fields_of(path: Path, stamp: Stamp, wanted: Iterable[Any] = EVERY) -> Iterator[list[str]]:
    """The six fields of each line of a .bim or .fam file."""
    for line in compress(_lines(path, stamp), wanted):
        if len(fields := line.split()) < _FIELDS:
            raise InputError(f"a line of {path.name} has too few fields: {line.strip()[:60]!r}")
        yield fields[:_FIELDS]


def _lines(path: Path, stamp: Stamp) -> Iterator[str]:
    """Those that are not blank."""
    if not path.exists():
        raise InputError(f"{path.name} must lie beside it, and does not")
    raw = path.read_bytes()
    stamp.verify(path)
    text = io.TextIOWrapper(io.BytesIO(raw if raw.isascii() else to_utf8(raw, None)), "utf-8")
    return filter(str.strip, text)


def _read_bim(path: Path) -> Iterator[list[Any]]:
    lines = _lines(path, ANY_FILE)
    while batch := [*islice(lines, BATCH)]:
        try:
            fields = np.loadtxt(batch, _BIM, comments=None, usecols=(0, 1, 3), ndmin=1)
        except ValueError as error:
            for _ in fields_of(path, ANY_FILE):  # It names a line that is too short.
                continue
            raise InputError(f"{path.name}: {str(error).partition(' at row')[0]}") from None
        yield [fields["chromosome"], fields["id"].tolist(), fields["position"]]


def _require_fit(size: int, n_people: int, n_variants: int, bim: Path, fam: Path) -> None:
    each = -(-n_people // 4)
    if size == each * n_variants:
        return
    cause = f"it is cut short, or {bim.name} or {fam.name} belongs to another set"
    if size % each == 0 and size % n_variants:
        cause = (
            f"it holds {size // each:,} variants, so it is cut short or {bim.name} does not match"
        )
    elif size % n_variants == 0 and size % each:
        cause = f"it holds about {4 * size // n_variants:,} people, so {fam.name} does not match"
    elif size > each * n_variants:
        cause = f"{bim.name} or {fam.name} does not match"
    raise InputError(
        f"{n_variants:,} variants of {n_people:,} people take {each * n_variants:,} bytes, "
        f"and it has {size:,}: {cause}"
    )


def _require_no_one_else(path: Path, n_people: int, n_variants: int, fam: Path) -> None:
    """A .fam file may lack three people and still fit the size. Their calls then give it away."""
    if n_people % 4:
        last = np.empty((min(n_variants, _MAPPED_BYTES // n_people + 1), n_people // 4 + 1), "u1")
        BedCalls(path, ANY_FILE).fill(np.arange(len(last)), last)
        spare = last[:, -1] >> 2 * (n_people % 4)
        if (spare != spare[0]).any():
            raise InputError(f"it holds more people than the {n_people:,} that {fam.name} lists")
