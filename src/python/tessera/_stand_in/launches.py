"""Triton's launches in a GPU's place: each is a program of its own, and is simulated and proved."""

import contextlib
import json
from collections.abc import Iterator

from tessera import _triton
from tessera._stand_in.runner import Runner
from tessera._stand_in.setting import Setting


@contextlib.contextmanager
def standing_in(outermost: Setting) -> Iterator[None]:
    """Inside, Triton sees the setting's chip, and its kernels run here."""
    runners: dict[tuple[str, str], Runner] = {}  # each keeps its last proof

    def launched(launch: _triton.Launch) -> None:
        arrays = [(each.buffer.dtype, each.buffer.shape) for each in launch.operands]
        key = launch.ptx, json.dumps([launch.description, launch.place, arrays])
        if key not in runners:
            program = _triton.Program.of(launch, outermost.chip)
            runners[key] = Runner(launch.name, program, len(program.outputs), outermost)
        if launch.is_trial:
            runners[key].prove(launch.contents())
        else:
            launch.store(runners[key].run(launch.contents()))

    with _triton.launching_with(outermost.chip, launched):
        yield
