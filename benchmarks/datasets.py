"""The tables that benchmarks run on. Rows are observations."""

import os
from pathlib import Path

import numpy as np
from scipy import sparse

FOLDER = Path(os.environ.get("CORRSIEVE_DATA", Path(__file__).parents[2] / "shared" / "data"))
THREADS = int(os.environ.get("OMP_NUM_THREADS", 1))


def bladder() -> np.ndarray:
    return np.load(FOLDER / "bladder.npy")


def pbmc(min_cells: int = 3) -> sparse.csr_array:
    counts = sparse.csr_array(sparse.load_npz(FOLDER / "pbmc.npz"))
    return counts[:, (counts != 0).sum(axis=0) >= min_cells]


def newsgroups() -> sparse.csr_array:
    return sparse.csr_array(sparse.load_npz(FOLDER / "newsgroups.npz"))


def fashion_mnist() -> np.ndarray:
    return np.load(FOLDER / "fashion_mnist.npz")["X"]


def genotypes(name: str) -> np.ndarray:
    """`snps_chr10` or `snps_t1d`, with NaN for gaps."""
    calls = np.load(FOLDER / f"{name}.npz")["X"]
    return np.where(calls < 0, np.float32("nan"), calls.astype(np.float32))


def nci60() -> np.ndarray:
    return np.load(FOLDER / "nci60.npy")


def embeddings() -> np.ndarray:
    """The token embeddings of distilgpt2, one column per token."""
    return _token_embeddings("distilbert/distilgpt2", "transformer.wte.weight")


def minilm() -> np.ndarray:
    model = "sentence-transformers/all-MiniLM-L6-v2"
    return _token_embeddings(model, "embeddings.word_embeddings.weight")


def _token_embeddings(model: str, tensor: str) -> np.ndarray:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as weights:
        return np.ascontiguousarray(weights.get_tensor(tensor).T)


def noise(rows: int, columns: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((rows, columns), dtype=np.float32)


def factors(rows: int, columns: int, count: int = 20, seed: int = 0) -> np.ndarray:
    """Columns that share `count` hidden factors, which explain about half of their variance."""
    table = noise(rows, count, seed + 1) @ (noise(count, columns, seed + 2) / count**0.5)
    table += noise(rows, columns, seed)
    return table


def with_holes(table: np.ndarray, share: float) -> np.ndarray:
    return np.where(np.random.default_rng(0).random(table.shape) < share, np.nan, table)


def filled(table: np.ndarray) -> np.ndarray:
    """Each gap replaced by its column's mean."""
    return np.where(np.isnan(table), np.nanmean(table, axis=0), table)
