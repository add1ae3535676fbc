"""Counts as 10x Genomics writes them: a folder of three files, or HDF5. Genes are the rows."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from corrsieve.errors import InputError
from corrsieve.files.formats.matrices import choose, read_matrix, require_room_for_sparse
from corrsieve.files.opening import import_extra, read_bytes, to_utf8
from corrsieve.files.options import ReadOptions
from corrsieve.tables.containers import from_container
from corrsieve.tables.table import Table


def matrix_in(folder: Path) -> Path:
    matrices = sorted([*folder.glob("*matrix.mtx"), *folder.glob("*matrix.mtx.gz")])
    if len({path.name.removesuffix(".gz") for path in matrices}) != 1:
        raise InputError("a folder must hold one 10x matrix, Parquet parts or Zarr: name a file")
    return matrices[0]


def with_tenx_names(table: Table, matrix: Path, options: ReadOptions) -> Table:
    """Name the genes and cells of a Matrix Market table, if their lists lie beside its file."""
    prefix, is_tenx, _ = matrix.name.rpartition("matrix.mtx")

    def beside(*stems: str) -> list[list[str]]:
        paths = (matrix.with_name(f"{prefix}{s}.tsv{end}") for s in stems for end in ("", ".gz"))
        if not is_tenx or (path := next(filter(Path.is_file, paths), None)) is None:
            return []
        text = to_utf8(read_bytes(path, options, 10), options.encoding).decode()
        return [line.split("\t") for line in text.rstrip().splitlines()]

    genes, cells = beside("features", "genes"), beside("barcodes")
    if (len(genes), len(cells)) == (table.n_rows, table.width):
        labels = _gene_names([gene[0] for gene in genes], [gene[:2][-1] for gene in genes])
        return replace(table, names=[cell[0] for cell in cells], row_labels=labels)
    note = f"the {len(genes):,} genes and {len(cells):,} barcodes beside it do not fit its shape"
    return replace(table, notes=(note,)) if genes and cells else table


def read_hdf5(file: Any, options: ReadOptions) -> Table:
    """Cells by genes, from 10x's layout since Cell Ranger 3, its older one, or an AnnData."""
    from scipy.sparse import csr_array

    with import_extra("h5py", "anndata").File(file, "r") as store:
        if "obs" in store and "var" in store:
            return read_matrix(file, "h5ad", options)
        genomes = [name for name in store if f"{name}/barcodes" in store]
        if not genomes:
            raise InputError(
                "HDF5 is read only from 10x Genomics or AnnData: save the table as Parquet or .npy"
            )
        group = store[choose(options.sheet, genomes, genomes, "genome")]
        n_genes, n_cells = map(int, group["shape"][:])
        require_room_for_sparse((n_cells, n_genes), len(group["data"]), options)
        arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        lists = ("features/id", "features/name") if "features" in group else ("genes", "gene_names")
        ids, symbols, cells = (group[n].asstr("utf-8")[:].tolist() for n in (*lists, "barcodes"))
    if (len(ids), len(cells)) != (n_genes, n_cells):
        raise InputError("its lists of genes and cells do not fit its shape: copy it again")
    table = from_container(csr_array(arrays, (n_cells, n_genes)))
    return replace(table, names=_gene_names(ids, symbols), row_labels=cells)


def _gene_names(ids: list[str], symbols: list[str]) -> list[str]:
    """The symbols, with the identifier added where several genes share one."""
    counts = Counter(symbols)
    return [s if counts[s] == 1 else f"{s} {own}" for own, s in zip(ids, symbols, strict=True)]
