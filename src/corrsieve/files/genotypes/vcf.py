"""VCF and BCF. They cannot be read in place, so their genotypes are held packed."""

from contextlib import closing
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.genotypes.panel import NO_ID, Panel, multiallelic_note, panel_of
from corrsieve.files.opening import import_extra
from corrsieve.files.options import ReadOptions
from corrsieve.tables.genotypes.matrix import CODES, pack

_MISSING, _ABSENT = -1, -2
_BYTES_PER_VARIANT = 250
_CHECK_EVERY = 4096
_BLOCKED, _LAST_BLOCK_BYTES = b"BC\x02\x00", 28
_ADVICE = "convert it with plink2 --make-pgen or --make-bed, whose files are read in place"


def read_vcf(path: Path, options: ReadOptions) -> Panel:
    library = import_extra("cyvcf2", "genetics")
    library.cyvcf2.set_htslib_log_level(0)
    _require_whole(path)
    # htslib would take a relative name such as s3:x for an address.
    with closing(library.VCF(str(path.absolute()))) as reader:
        people = [["0", name, "0", "0", "0", "-9"] for name in reader.samples]
        calls, lines, multiallelic = bytearray(), [], 0
        for variant in reader:
            if people:
                calls += _packed(variant)
            fields = variant.CHROM, variant.ID or NO_ID, "0", str(variant.POS)
            lines.append("\t".join([*fields, ",".join(variant.ALT) or ".", variant.REF]))
            multiallelic += len(variant.ALT) > 1
            if len(lines) % _CHECK_EVERY == 0:
                size = len(calls) + _BYTES_PER_VARIANT * len(lines)
                options.require_room(size, f"its first {len(lines):,} variants", _ADVICE)
    packed = np.frombuffer(calls, np.uint8).reshape(len(lines), -(-len(people) // 4))
    notes = multiallelic_note(multiallelic)
    return panel_of(
        packed, people, lambda kept: (v.split("\t") for v in compress(lines, kept)), notes
    )


def _require_whole(path: Path) -> None:
    """Blocked gzip that is cut between two blocks would pass for a shorter file."""
    with path.open("rb") as file:
        if path.is_file() and file.read(16)[12:] == _BLOCKED:
            file.seek(max(0, path.stat().st_size - _LAST_BLOCK_BYTES))
            if (last := file.read())[12:16] != _BLOCKED or any(last[-8:]):
                raise InputError("it is cut short: it lacks the empty block that ends such a file")


def _packed(variant: Any) -> bytes:
    where = f"{variant.CHROM}:{variant.POS}"
    if "GT" not in variant.FORMAT:
        raise InputError(
            f"{where} has no GT field: turn dosages into calls with plink2 --make-pgen"
        )
    alleles = variant.genotype.array()[:, :-1]
    if alleles.shape[1] > 2:
        raise InputError(f"{where} has calls of more than two alleles, which are not read")
    first = alleles[:, 0]
    second = np.where(alleles[:, -1] == _ABSENT, first, alleles[:, -1])
    counts = (first > 0).view(np.uint8) + (second > 0)
    counts[np.minimum(first, second) <= _MISSING] = 3
    return pack(CODES.take(counts)[None]).tobytes()
