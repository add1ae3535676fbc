"""VCF and BCF. They cannot be read in place, so their genotypes are held packed."""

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
_ADVICE = "convert it with plink2 --make-pgen or --make-bed, whose files are read in place"


def read_vcf(path: Path, options: ReadOptions) -> Panel:
    library = import_extra("cyvcf2", "genetics")
    library.cyvcf2.set_htslib_log_level(0)
    with path.open("rb") as file:  # Given a name, htslib would also follow an address.
        reader = library.VCF(file.fileno())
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
