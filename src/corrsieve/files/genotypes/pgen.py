"""A PLINK 2 set: genotypes in a .pgen file, variants in a .pvar, and people in a .psam."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError, explaining
from corrsieve.files.genotypes.panel import Panel, multiallelic_note, panel_of
from corrsieve.files.opening import import_extra, through_compression
from corrsieve.runtime.threads import spans
from corrsieve.tables.genotypes.matrix import GAP, pack
from corrsieve.tables.stamps import Stamp

# Column -> what stands for it where a file lacks it, in the order of a .bim and of a .fam file.
_VARIANT = {"CHROM": None, "ID": None, "CM": "0", "POS": None, "ALT": None, "REF": None}
_PERSON = {"FID": "0", "IID": None, "PAT": "0", "MAT": "0", "SEX": "0", "PHENO1": "-9"}
# By the count of the reference allele. A gap is -9, which wraps around to the last place.
_CODES = np.array([0b00, 0b10, 0b11, 0, GAP], np.uint8)
_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class PgenCalls:
    """`alleles` are the running counts of alleles, which only multi-allelic files need."""

    path: Path
    stamp: Stamp
    n_people: int
    alleles: np.ndarray | None

    def open(self) -> Any:
        reader = import_extra("pgenlib", "genetics").PgenReader
        return reader(os.fsencode(self.path), self.n_people, allele_idx_offsets=self.alleles)

    def fill(self, variants: np.ndarray, out: np.ndarray) -> None:
        with explaining(self.path), self.stamp.guard(self.path), self.open() as reader:
            for span in spans(len(variants), _AT_ONCE // self.n_people + 1):
                counts = np.empty((span.stop - span.start, self.n_people), np.int8)
                reader.read_list(variants[span].astype(np.uint32), counts, allele_idx=0)
                out[span] = pack(_CODES.take(counts.view(np.uint8), mode="clip"))


def read_pgen(path: Path) -> Panel:
    import_extra("pgenlib", "genetics")
    stamp, pvar = Stamp.of(path), _beside(path, ".pvar", ".pvar.zst", ".bim")
    psam = _beside(path, ".psam", ".fam")
    people = [*_records(psam, _PERSON, Stamp())]
    variants = partial(_records, pvar, _VARIANT, Stamp.of(pvar))
    extra = np.fromiter((variant[4].count(",") for variant in variants()), np.uintp)
    alleles = np.cumsum(np.append(np.uintp(0), extra + 2)) if extra.any() else None
    with path.open("rb") as file:
        header = file.read(11)
    if len(header) == 11 and header.startswith(b"l\x1b") and header[2] > 1:
        held = np.frombuffer(header[3:], "<u4")
        for count, listed, what, side in zip(
            held, (len(extra), len(people)), ("variants", "people"), (pvar, psam), strict=True
        ):
            if count != listed:
                raise InputError(f"it holds {count:,} {what}, and {side.name} lists {listed:,}")
    calls = PgenCalls(path.absolute(), stamp, len(people), alleles)
    calls.open().close()
    return panel_of(
        calls,
        people,
        lambda kept: compress(variants(), kept),
        multiallelic_note(int(np.count_nonzero(extra))),
    )


def _beside(path: Path, *endings: str) -> Path:
    files = [path.with_name(path.stem + ending) for ending in endings]
    if found := [file for file in files if file.exists()]:
        return found[0]
    raise InputError(f"{files[0].name} must lie beside it, and does not")


def _records(path: Path, wanted: dict[str, str | None], stamp: Stamp) -> Iterator[list[str]]:
    """The `wanted` fields of each line. Without a header, they stand in that order."""
    stamp.verify(path)
    titles = list(wanted)
    with (
        path.open("rb") as file,
        through_compression(file, path, "r") as stream,
        io.TextIOWrapper(stream, "utf-8-sig") as lines,
    ):
        for number, line in enumerate(lines, 1):
            if line.startswith("#"):
                titles = titles if line.startswith("##") else line[1:].split()
            elif fields := line.split():
                record: Any = wanted | dict(zip(titles, fields, strict=False))
                if None in record.values():
                    lacking = next(title for title in wanted if record[title] is None)
                    raise InputError(f"line {number:,} of {path.name} has no {lacking}")
                yield [record[title] for title in wanted]
