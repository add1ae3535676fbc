"""Unit vectors rounded to int8, and the bound that their products give.

All columns are turned by one orthogonal map, which changes no r and makes their values look
normal. So one scale s suits them all, and the kernel compares only integers.

Let z be a turned column, q its codes, e = q/s - z its error and c = |e|. For two columns,

    r = ⟨q, q′⟩/s² - ⟨e, z′⟩ - ⟨e′, z⟩ - ⟨e, e′⟩.

The last term adds at most c²/2 + c′²/2. By Cauchy and Schwarz, -⟨e, z′⟩ ≤ c. It also equals
-⟨e, z⟩ - ⟨e, z′ - z⟩, which is at most -⟨e, z⟩ + c·R if the two columns lie within a chord of R.
A pair that reaches any bar lies within the `reach` of the lowest. So for such a pair

    r ≤ ⟨q, q′⟩/s² + slack + slack′,   where slack = c·(1 + c/2), or c·(R + c/2) - ⟨e, z⟩ if R < 1.

The same holds for -r, since negating a column changes neither c nor ⟨e, z⟩. Errors are measured
after clipping, so the bound holds however badly the map suits a column.

Nothing overflows int32. No value is rounded farther than to 0, so c ≤ 1 and |q| ≤ 2s ≤ 2¹⁴. Any
part of a product is then within ±2²⁸, and a slack is within ±2.5·2²⁶.
"""

import numpy as np
import torch

from corrsieve.engine.grades import CLOSED, PARTNER_BITS, STEPS, reach
from corrsieve.engine.screens.gpu.kernels import STEP
from corrsieve.engine.screens.gpu.units import Units
from corrsieve.measures.chords import radius_of
from corrsieve.runtime.threads import spans

_LARGEST_CODE, _LARGEST_SCALE = 127, 1 << 13
# Normal values lose least if they are clipped at about this many standard deviations.
_CLIPPED_AT = 4
# Far above what float64 loses in the map, in the errors and in the check.
_ROUNDING = 1e-9
# No pair reaches this level, and no pair with this slack reaches any.
_SHUT_LEVEL, _PADDING_SLACK = 1 << 30, -3 << 28


def depth_for(n_rows: int) -> int:
    return n_rows + -n_rows % STEP


class Sketches:
    """The `codes` of the units at `places`, in that order. Slots that are `padding` never pass."""

    def __init__(self, units: Units, places: torch.Tensor, padding: torch.Tensor) -> None:
        n_rows, self._padding = units.values.shape[1], padding
        depth = depth_for(n_rows)
        self.scale = min(_LARGEST_CODE * depth**0.5 / _CLIPPED_AT, _LARGEST_SCALE)
        self.codes = units.values.new_empty((len(places), depth), dtype=torch.int8)
        self._chords, self._outward = units.values.new_empty((2, len(places)))
        signs = units.card.send(np.random.default_rng(0).choice([-1.0, 1.0], n_rows))
        for span in spans(len(places), units.slab):
            turned = _spectrum(units.values[places[span]].mul_(signs), depth)
            codes = (turned * self.scale).round_().clamp_(-_LARGEST_CODE, _LARGEST_CODE)
            self.codes[span] = codes.to(torch.int8)
            errors = codes.div_(self.scale).sub_(turned)
            self._outward[span] = (errors * turned).sum(1)
            self._chords[span] = errors.square_().sum(1).sqrt()

    def limits(self, bars: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each slot's slack and level for its bar, in the units of the products, as int32."""
        longest = min(float(reach(int(bars.min()))), 1.0)
        slacks = radius_of(1 - longest**2 / 2, self._chords) - (longest < 1) * self._outward
        slacks = ((slacks + _ROUNDING) * self.scale**2).ceil().to(torch.int32)
        strengths = ((bars >> PARTNER_BITS) - 1).double() / STEPS
        levels = (strengths * self.scale**2).floor().to(torch.int32)
        return (
            slacks.masked_fill_(self._padding, _PADDING_SLACK),
            levels.masked_fill_(bars >= CLOSED, _SHUT_LEVEL),
        )


def _spectrum(columns: torch.Tensor, depth: int) -> torch.Tensor:
    """Each row's `depth` real Fourier coefficients, which keep all lengths and products."""
    waves = torch.fft.rfft(columns, depth, norm="ortho")
    # The first and the last are real. Each of the others also stands for its conjugate.
    inner = waves[:, 1:-1] * 2**0.5
    return torch.cat([waves.real[:, :1], waves.real[:, -1:], inner.real, inner.imag], 1)
