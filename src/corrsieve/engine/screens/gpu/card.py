"""Which card a job gets, and which jobs a card can take. Importing this does not load PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.screens import Screen
from corrsieve.engine.screens.integers.packing import is_packed
from corrsieve.engine.screens.proxy import Opener
from corrsieve.errors import InputError, TooLargeError
from corrsieve.files.opening import import_extra
from corrsieve.tables.source import Source

MOST_ROWS = 1 << 20
_LEAST_CAPABILITY, _LEAST_TRITON = (8, 0), [3, 6]
_SHARE_OF_FREE = 0.75


def serves(sources: Sequence[Source], job: Job) -> bool:
    """Whether a job asks for a card, and is of a kind that runs there."""
    dense = not any(source.is_sparse for source in sources)
    suits = dense and job.measure.proxy is None and job.n_rows <= MOST_ROWS
    return job.device is not None and suits and not is_packed(sources, job)


def open_screen(sources: Sequence[Source], job: Job, on_cpu: Opener) -> Screen:
    """The screen on this process's card, once that has passed its trial."""
    assert job.device is not None
    if job.device.on_workers and not _is_worker():  # The caller samples, and may have no card.
        return on_cpu(sources, job)
    card = Card.named(job.device.name)
    from corrsieve.engine.screens.gpu.screen import GpuScreen
    from corrsieve.engine.screens.gpu.trial import require_sound

    require_sound(card)
    return GpuScreen(sources, job, card, on_cpu)


def _is_worker() -> bool:
    from distributed import get_worker

    try:
        return get_worker() is not None
    except ValueError:
        return False


@dataclass(frozen=True)
class Card:
    """Under Triton's interpreter the same kernels run on the CPU, which stands for every card."""

    name: str
    interpreted: bool

    @classmethod
    def named(cls, name: str) -> Self:
        """The card "cuda:N", or for "cuda" the one that is current in PyTorch."""
        torch, triton = import_extra("torch", "cuda"), import_extra("triton", "cuda")
        if [*map(int, triton.__version__.split(".")[:2])] < _LEAST_TRITON:
            raise InputError(f"device {name!r} needs Triton 3.6 or later, not {triton.__version__}")
        if triton.knobs.runtime.interpret:
            return cls("cuda:0", interpreted=True)
        if torch.version.cuda is None:
            raise InputError(f"device {name!r} needs PyTorch for CUDA, not {torch.__version__}")
        if not torch.cuda.is_available():
            raise InputError(f"device {name!r} needs an NVIDIA card and its driver, and found none")
        try:
            index = int(name.partition(":")[2] or torch.cuda.current_device())
            if index >= (count := torch.cuda.device_count()):
                raise InputError(f"there is no device {name!r}: the last is 'cuda:{count - 1}'")
            major, minor = torch.cuda.get_device_capability(index)
        except RuntimeError as error:  # As in a process that was forked after CUDA had started.
            raise InputError(f"device {name!r} cannot be started: {first_line(error)}") from None
        if (major, minor) < _LEAST_CAPABILITY:
            raise InputError(f"device {name!r} has compute capability {major}.{minor}, below 8.0")
        return cls(f"cuda:{index}", interpreted=False)

    @property
    def device(self) -> str:
        """Where its tensors lie."""
        return "cpu" if self.interpreted else self.name

    @property
    def kernel(self) -> str:
        return "cuda-interpreted" if self.interpreted else "cuda"

    def room(self, job: Job) -> float:
        """The bytes that a search may use there."""
        import torch

        if self.interpreted:
            return job.budget.total
        cached = torch.cuda.memory_reserved(self.name) - torch.cuda.memory_allocated(self.name)
        free = torch.cuda.mem_get_info(self.name)[0] + cached
        return min(job.budget.total, _SHARE_OF_FREE * free)

    def send(self, array: np.ndarray) -> Any:
        """The array as a tensor there, which must not be written to."""
        import torch

        shareable = array.flags.writeable and array.flags.aligned and min(array.strides) >= 0
        return torch.from_numpy(array if shareable else array.copy("K")).to(self.device)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Triton launches on the current card, in the stream that PyTorch is using there."""
        import torch

        try:
            with nullcontext() if self.interpreted else torch.cuda.device(self.name):
                yield
        except torch.OutOfMemoryError:
            raise TooLargeError(
                f"device {self.name!r} ran out of memory: if other work shares it, lower max_memory"
            ) from None


def first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
