"""Pruning, pairs and LD scores on simulated panels, as whole commands, against PLINK and BLAS.

It needs plink1.9 and plink2. CORRSIEVE_LARGE=1 adds ten times the people, and ten times the SNPs.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import corrsieve as cs
from benchmarks.datasets import THREADS, filled
from benchmarks.harness import Figure, Race
from benchmarks.panels import panel
from corrsieve.cli import main
from corrsieve.runtime.memory import format_size

_BASE = 2500, 200_000
_LARGE = [(25_000, 200_000), (2500, 2_000_000)] * bool(os.environ.get("CORRSIEVE_LARGE"))
# Slow peers get the first chromosome, or this much of it, and their time is scaled.
_CHROMOSOME, _FEW = 20_000, 6000
_BAND = 512
_PRUNING = "drop {} --r2 0.2 --window 500kb -o ours.prune.in --format csv"
_WITH_PEAK = """
import re, sys
from corrsieve.cli import main
try:
    main()
finally:
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr)
"""


def cases() -> Iterator[Race | Figure]:
    if not (shutil.which("plink1.9") and shutil.which("plink2")):
        yield Figure("Genomes", lambda: "skipped: it needs plink1.9 and plink2")
        return
    with TemporaryDirectory() as folder:
        for people, snps in [_BASE, *_LARGE]:
            for gaps in False, True:
                yield from _Panel(Path(folder), people, snps, gaps).races()


class _Panel:
    def __init__(self, folder: Path, people: int, snps: int, gaps: bool) -> None:
        self._folder, self._snps, self._is_base = folder, snps, (people, snps) == _BASE
        self._bed = partial(panel, people, snps, gaps)
        self._name = f"{people:,} × {snps:,}{', 0.5% gaps' * gaps}"

    def races(self) -> Iterator[Race]:
        race = partial(Race, prepare=self._bed, warm_up=self._is_base)
        chromosomes = self._snps / _CHROMOSOME
        prune = partial(self._plink, "plink2", "--indep-pairwise 500kb 0.2")
        job = f"Pruning, 500 kb, r² 0.2: {self._name}"
        if self._is_base:
            ours = partial(self._in_this_process, _PRUNING)
            yield race(f"{job}, without start-up", "plink2", ours, prune, self._both_prune, 2)
        ours, goal = partial(self._command, _PRUNING), None if self._is_base else 2
        yield race(job, "plink2", ours, prune, self._both_prune, goal)
        listing = "--ld-window-r2 0.8 --from rs0 --to rs{} --r2 "
        near = listing.format(_CHROMOSOME - 1) + "--ld-window 9999999 --ld-window-kb 250"
        yield race(
            f"Pairs within 250 kb, r² 0.8: {self._name}",
            "plink1.9 --r2, scaled from one chromosome",
            partial(self._command, "pairs {} --r2 0.8 --window 250kb -o ours.csv"),
            partial(self._plink, "plink1.9", near),
            partial(self._same_pairs, _CHROMOSOME),
            goal=10,
            peer_scale=chromosomes,
        )
        if self._snps == _BASE[1]:
            yield Race(
                f"All pairs of the first 20,000 SNPs, r² 0.8: {self._name}",
                f"plink1.9 --r2 inter-chr, scaled from {_FEW:,}",
                partial(self._command, "pairs first.bed --r2 0.8 -o ours.csv"),
                partial(self._plink, "plink1.9", listing.format(_FEW - 1) + "inter-chr"),
                partial(self._same_pairs, _FEW),
                goal=20,
                peer_scale=(_CHROMOSOME / _FEW) ** 2,
                prepare=partial(self._plink, "plink2", "--chr 1 --make-bed", "first"),
            )
        scoring = "redundancy {} --adjusted --gaps mean --window 1Mb -o ours.l2.ldscore"
        yield race(
            f"LD scores within 1 Mb: {self._name}",
            "banded float32 BLAS, scaled from one chromosome",
            partial(self._command, scoring),
            self._banded_scores,
            self._same_scores,
            goal=3,
            peer_scale=chromosomes,
            prepare=lambda: self._first,
        )

    def _command(self, line: str) -> str:
        """In a new process that keeps its bytecode, as an installed one does. Returns its peak."""
        kept = {
            "PYTHONPYCACHEPREFIX": str(self._folder / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        ended = subprocess.run(
            [sys.executable, "-c", _WITH_PEAK, *self._words(line)],
            cwd=self._folder,
            env=os.environ | kept,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
        )
        return f"peak {format_size(1024 * int(ended.stderr.split()[-1]))}"

    def _in_this_process(self, line: str) -> str:
        with (
            chdir(self._folder),
            Path(os.devnull).open("w") as nowhere,
            redirect_stdout(nowhere),
            redirect_stderr(nowhere),
        ):
            try:
                main(self._words(line))
            except SystemExit as ending:
                assert not ending.code
        return "in one process"

    def _words(self, line: str) -> list[str]:
        return [word.format(self._bed()) for word in f"{line} --jobs {THREADS}".split()]

    def _plink(self, program: str, line: str, out: str = "theirs") -> None:
        common = f"--threads {THREADS} --memory 4000 --allow-extra-chr --out {out}"
        words = [program, "--bfile", str(self._bed().with_suffix("")), *f"{line} {common}".split()]
        subprocess.run(words, cwd=self._folder, capture_output=True, check=True)

    def _both_prune(self, peak: str, _: None) -> str:
        """The rules differ, so PLINK checks that no pair is left among those that we keep."""
        ours, theirs = (self._lines(f"{name}.prune.in") for name in ("ours", "theirs"))
        self._plink("plink2", "--extract ours.prune.in --indep-pairwise 500kb 0.2", "again")
        assert self._lines("again.prune.in") == ours
        return f"keeps {ours:,}, and PLINK {theirs:,}; {peak}"

    def _lines(self, name: str) -> int:
        return (self._folder / name).read_bytes().count(b"\n")

    def _same_pairs(self, count: int, peak: str, _: None) -> str:
        every = pd.read_csv(self._folder / "ours.csv", usecols=["left", "right", "r"])
        ours = every[every.right.str[2:].astype(int) < count]
        theirs = pd.read_csv(self._folder / "theirs.ld", sep=r"\s+")
        both = ours.merge(theirs, "outer", left_on=["left", "right"], right_on=["SNP_A", "SNP_B"])
        np.testing.assert_allclose(both.r**2, both.R2, atol=1e-6, equal_nan=False)
        return f"{len(every):,} pairs; {peak}"

    def _banded_scores(self) -> np.ndarray:
        """The first chromosome's. Its time leaves out reading the lists of SNPs and people."""
        table = self._first
        units, bases = filled(table.load().values), table.loci.bases[:_CHROMOSOME]
        units -= units.mean(axis=0)
        units /= np.sqrt(np.einsum("ij,ij->j", units, units))
        scores, n = np.zeros(_CHROMOSOME), table.n_rows
        for start in range(0, _CHROMOSOME, _BAND):
            own = slice(start, min(start + _BAND, _CHROMOSOME))
            near = slice(start, bases.searchsorted(bases[own][-1] + 1_000_000, "right"))
            squares = (units[:, own].T @ units[:, near]) ** 2
            squares -= (1 - squares) / (n - 2)
            squares *= abs(bases[own, None] - bases[near]) <= 1_000_000
            scores[own] += squares.sum(axis=1)
            scores[own.stop : near.stop] += squares[:, own.stop - start :].sum(axis=0)
        return scores

    @cached_property
    def _first(self) -> cs.Table:
        return cs.read_table(self._bed()).select(range(_CHROMOSOME))

    def _same_scores(self, peak: str, theirs: np.ndarray) -> str:
        ours = pd.read_csv(self._folder / "ours.l2.ldscore", sep="\t", nrows=_CHROMOSOME)
        np.testing.assert_allclose(ours.L2, np.maximum(theirs, 1), rtol=1e-3)
        return peak
