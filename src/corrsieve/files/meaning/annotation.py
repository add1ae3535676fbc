"""Which numbers describe a table's rows, as positions and identifiers do, and are no data."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corrsieve.files.meaning.observations import cut_at_commas
from corrsieve.files.options import ReadOptions
from corrsieve.tables.table import NOT_NUMERIC, Table

ANNOTATION = "annotation"


class Format(NamedTuple):
    """Patterns in any letter case. `opening` fits the first names, each followed by a tab."""

    opening: str
    labels: str
    annotation: str
    rows: str = ""  # What the rows are, where they are the variables.


_BED_IDS = "(?:phenotype|gene)_?id|pid|id|name"
_GENE_IDS = "(?:ncbi.?|entrez.?)?gene.?id|entrez.*|probe.?(?:set)?.?id"
# GCT is not here, because its second line counts its annotation.
FORMATS = {
    "featureCounts": Format(
        r"geneid\t(?:chr|length)\t", "geneid", "chr|start|end|strand|length", "genes"
    ),
    "GEO": Format(r"id_ref\t", "id_ref", "identifier", "probes"),
    "PLINK .traw": Format(r"chr\tsnp\t\(c\)m\t", "snp", r"chr|\(c\)m|pos|counted|alt", "variants"),
    "PLINK .raw": Format(r"#?fid\tiid\t(?:sid\t)?pat\tmat\t", "iid", "#?fid|sid|pat|mat"),
    "PLINK's covariates": Format(r"#?fid\tiid\t", "iid", "#?fid|sid"),
    "PLINK 2's covariates": Format(r"#iid\t", "#iid", "sid"),
    "BED": Format(
        r"#?chr(?:om)?\t(?:chrom)?start\t(?:chrom)?end\t",
        _BED_IDS,
        "#?chr(?:om)?|(?:chrom)?(?:start|end)|gid|group_id|strand",
        "genes",
    ),
    "genes by number": Format(rf"(?:{_GENE_IDS})\t", _GENE_IDS, "", "genes"),
}
# The rows in which HTSeq and STAR count the reads that no gene got.
COUNTERS = frozenset(
    prefix + name
    for prefix, names in {
        "__": "no_feature ambiguous too_low_aQual not_aligned alignment_not_unique",
        "": "no_feature too_low_aQual not_aligned alignment_not_unique",
        "N_": "unmapped multimapping noFeature ambiguous",
    }.items()
    for name in names.split()
)
# No observation has such a name. `start` and `end` may be times, unless there is a chromosome.
_CHROMOSOME = "#?chr(?:om(?:osome)?)?(?:_name)?|seqnames?"
_ANY_FORMAT = rf"{_CHROMOSOME}|{_GENE_IDS}|(?:gene|eff\w*).?length|length|position"
_LOCI = "(?:chrom)?(?:start|end|stop)(?:_position)?|pos|bp|cm|width|strand"
_FIRST_NAMES = 40
_FEWEST_OBSERVATIONS = 3
_NOTES = {
    NOT_NUMERIC: "ignored the text under {}",
    ANNOTATION: "took {} as annotation (--observations names the columns that are data)",
}


class Annotation(NamedTuple):
    """`columns` are positions, and `labels` is the one among them that names the rows."""

    columns: frozenset[int] = frozenset()
    labels: int | None = None
    rows: str = ""


def named_annotation(names: Sequence[str] | None) -> Annotation:
    """What a known format has as annotation, if `names` open as its header does."""
    first = list((names or [])[:_FIRST_NAMES])
    for known in FORMATS.values():
        if re.match(known.opening, "\t".join([*first, ""]), re.IGNORECASE):
            labels = _fitting(known.labels, first)[:1]
            columns = frozenset([*labels, *_fitting(known.annotation, first)])
            return Annotation(columns, min(labels, default=None), known.rows)
    return Annotation()


def _fitting(pattern: str, names: Sequence[str]) -> list[int]:
    fits = re.compile(pattern, re.IGNORECASE).fullmatch
    return [position for position, name in enumerate(names) if name and fits(name)]


def _likely_annotation(table: Table) -> list[int]:
    """Where variables are in rows: the numeric columns that do not stand with the observations."""
    first = [str(name) for name in (table.names or [])[:_FIRST_NAMES]]
    has_loci = bool(_fitting(_CHROMOSOME, first))
    named = _fitting(f"{_ANY_FORMAT}|{_LOCI}" if has_loci else _ANY_FORMAT, first)
    numeric = np.setdiff1d(table.positions, named)
    texts = sorted(table.skipped)
    *earlier, last = np.split(numeric, np.searchsorted(numeric, texts))
    run = last if len(last) >= _FEWEST_OBSERVATIONS else max([last, *earlier[::-1]], key=len)
    # Where text and numbers alternate, each observation has a flag of its own.
    return np.setdiff1d(table.positions, run if len(run) > 1 else numeric).tolist()


def without_annotation(table: Table, known: Annotation, options: ReadOptions) -> Table:
    """`table`, not yet transposed, with its numeric annotation skipped."""
    if not options.transpose:
        named = cut_at_commas(options.columns, table)
        return _set_aside(table, [p for p in known.columns if str(table.name_of(p)) not in named])
    suspects = known.columns.union(() if options.observations else _likely_annotation(table))
    named = cut_at_commas([*options.observations, *options.exclude_observations], table)
    table = _set_aside(table, [p for p in suspects if str(table.name_of(p)) not in named])
    # Transposing forgets the skipped columns, so notes name them.
    notes = list(table.notes)
    for reason, note in _NOTES.items():
        names = [table.name_of(p) for p, why in sorted(table.skipped.items()) if why == reason]
        if names:
            more = f" and {len(names) - 5:,} more" * (len(names) > 5)
            notes.append(note.format(", ".join(map(repr, names[:5])) + more))
    return replace(table, notes=tuple(notes))


def _set_aside(table: Table, positions: Collection[int]) -> Table:
    if not positions:
        return table
    numeric = np.intersect1d(table.positions, list(positions)).tolist()
    skipped = table.skipped | dict.fromkeys(numeric, ANNOTATION)
    return replace(table.without(numeric), skipped=skipped)
