"""Millions of names, in a quarter of the memory that a list of them takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from corrsieve.runtime.threads import spans

_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Names(Sequence[str]):
    """Each name starts at its edge in `text`, and is followed by a line break."""

    text: str
    edges: np.ndarray

    @classmethod
    def of(cls, batches: Sequence[tuple[str, np.ndarray]]) -> "Names":
        lengths = np.concatenate([[0], *(batch[1] + 1 for batch in batches)])
        return cls(
            "".join(batch[0] for batch in batches),
            lengths.cumsum(dtype=np.int32 if lengths.sum() < 2**31 else np.int64),
        )

    @staticmethod
    def batch(names: Sequence[str]) -> tuple[str, np.ndarray]:
        return "\n".join([*names, ""]), np.fromiter(map(len, names), np.int32, len(names))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, which: Any) -> Any:
        at = range(len(self))[which]
        if isinstance(at, int):
            return self.text[self.edges[at] : self.edges[at + 1] - 1]
        if at.step != 1 or not at:
            return [*map(self.__getitem__, at)]
        return self.text[self.edges[at.start] : self.edges[at.stop] - 1].split("\n")

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(self.__getitem__, spans(len(self), _AT_ONCE)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __array__(self, dtype: Any = object, copy: Any = None) -> np.ndarray:
        return np.array(list(self), dtype or object)

    def __repr__(self) -> str:
        return f"<{len(self):,} names: {', '.join(self[:3])}{', ...' * (len(self) > 3)}>"
