"""The kept variants as a .bed set, the kept columns as a list of names, and LD scores."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import compress, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.genotypes.bed import HEADER
from corrsieve.files.genotypes.panel import NO_ID
from corrsieve.files.opening import extension_of
from corrsieve.files.reading import InputFile
from corrsieve.files.writers.output import check_output, replacing
from corrsieve.runtime.threads import spans
from corrsieve.tables.genotypes.frequencies import minor_frequencies
from corrsieve.tables.table import Table

_LISTS = (".in", ".snplist", ".list")
_COMMON = 0.05
_AT_ONCE, _LINES = 1 << 22, 1 << 16


def is_for_plink(source: InputFile, path: Path) -> bool:
    """Whether `VariantCopy` is what writes this output."""
    return source.is_genotypes or extension_of(path) in _LISTS


class VariantCopy:
    """As `copying.Copy`, for a .bed set and for a list of names that PLINK's --extract takes."""

    def __init__(self, source: InputFile, path: Path, inputs: Sequence[Any] = ()) -> None:
        self._source, self._path, self._inputs = source, path, [*inputs, *source.companions]
        self._is_set, self.notes = path.suffix == ".bed", list[str]()
        is_list = extension_of(path) in (*_LISTS, ".txt", "") or str(path).startswith("/dev/")
        if not (self._is_set or is_list):
            raise self._refusal("end its name in .bed, or in .txt or .prune.in for a list of names")
        if self._is_set and source.options.transpose:
            raise self._refusal("with --transpose, only a list of people is written: use .txt")
        if self._is_set and source.kind != "bed":
            self.notes.append("a .bed set holds calls alone, without phase, dosages or annotation")
        for each in self._paths:
            check_output(each, self._inputs)

    @property
    def _paths(self) -> list[Path]:
        endings = [".bim", ".fam"] * self._is_set
        return [self._path, *map(self._path.with_suffix, endings)]

    def write(self, positions: np.ndarray) -> None:
        """The files of a set take their names only once all three are written."""
        kept = np.zeros(self._source.whole.width, bool)
        kept[positions] = True
        with ExitStack() as stack:
            files = [stack.enter_context(replacing(each, self._inputs)) for each in self._paths]
            if self._is_set:
                self._write_set(kept, *files)
            else:
                _write_lines(([name] for name in self._names(kept)), files[0])
            for file in files:
                file.flush()

    def _write_set(self, kept: np.ndarray, bed: IO[bytes], bim: IO[bytes], fam: IO[bytes]) -> None:
        source = self._source
        panel, table = source.panel, source.whole
        variants = panel.variants(kept.tobytes())
        if source.options.names is not None:
            names = zip(variants, compress(table.numeric_names(), kept), strict=True)
            variants = ([fields[0], str(name), *fields[2:]] for fields, name in names)
        _write_lines(map(self._biallelic, variants), bim)
        rows = range(table.n_rows) if source.picked is None else source.picked.tolist()
        _write_lines((panel.people[row] for row in rows), fam)
        matrix: Any = table.select(np.flatnonzero(kept)).values
        bed.write(HEADER)
        for span in spans(matrix.shape[1], _AT_ONCE // matrix.column_bytes + 1):
            bed.write(matrix.of_variants(span).packed()[:, : -(-table.n_rows // 4)].tobytes())

    def _biallelic(self, fields: Sequence[str]) -> Sequence[str]:
        if "," in fields[4]:
            raise self._refusal(
                f"{fields[0]}:{fields[3]} has several alternative alleles, which a .bed set cannot "
                "hold; write a list (.txt) for plink2 --extract"
            )
        return fields

    def _names(self, kept: np.ndarray) -> list[str]:
        source = self._source
        names = range(len(kept)) if source.whole.names is None else source.whole.names
        are_ids = source.is_genotypes and not (source.options.names or source.options.transpose)
        if are_ids and any(fields[1] == NO_ID for fields in source.panel.variants(kept.tobytes())):
            raise self._refusal("some variants have no id; write .bed, or give them ids")
        chosen = [*map(str, compress(names, kept.tobytes()))]
        if both := set(chosen).intersection(map(str, compress(names, (~kept).tobytes()))):
            raise self._refusal(f"{min(both)!r} names both a kept and a dropped column")
        return chosen

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"cannot write {self._path}: {reason}")


def _write_lines(records: Iterable[Sequence[str]], file: IO[bytes]) -> None:
    lines = ("\t".join(fields) + "\n" for fields in records)
    while some := "".join(islice(lines, _LINES)):
        file.write(some.encode())


def _ldsc_paths(path: Path) -> list[Path]:
    """The scores, and the two files in which LDSC looks for the number of variants."""
    stem = path.name[: path.name.lower().rindex(".ldscore")]
    return [path, path.with_name(f"{stem}.M"), path.with_name(f"{stem}.M_5_50")]


def write_ld_scores(table: Table, scores: np.ndarray, path: Path) -> None:
    """`scores` go by position, with NaN for none."""
    assert table.loci is not None
    scored, loci = np.flatnonzero(~np.isnan(scores)), table.loci
    scored, common = scored[np.lexsort([loci.bases[scored], loci.codes[scored]])], 0
    with ExitStack() as stack:
        lines, every, commons = (stack.enter_context(replacing(each)) for each in _ldsc_paths(path))
        _write_lines([("CHR", "SNP", "BP", "L2")], lines)
        for span in spans(len(scored), _LINES):
            some = scored[span]
            names = map(str, map(table.name_of, some.tolist()))
            numbers = (
                map(str, loci.bases[some].tolist()),
                map("{:.6f}".format, scores[some].tolist()),
            )
            _write_lines(zip(loci.chromosome_of(some), names, *numbers, strict=True), lines)
            common += int((minor_frequencies(table.select(some).values) > _COMMON).sum())
        every.write(b"%d\n" % len(scored))
        commons.write(b"%d\n" % common)
