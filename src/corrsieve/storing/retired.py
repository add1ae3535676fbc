"""Stand-ins for the classes of format 1 that are now stored as plain data."""

from typing import Any

Verdict = int


class _Skipped(list[dict[int, str]]):
    """For `data` and for `against`: position -> why that column took no part in a search."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self += [{}, {}]
        for side, (known, positions, verdicts) in enumerate(state["notes"]):
            reasons = map(state["reasons"].get, verdicts.tolist())
            judged = dict(zip(positions.tolist(), reasons, strict=True))
            self[side] = dict(sorted((known | judged).items()))
