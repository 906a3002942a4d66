"""Triton and Gluon with no GPU. All that is private to Triton or to torch is in this folder.

    standing_in  patches Triton and torch as they are imported, and hands each launch to a listener
    driver       the driver that Triton is given, and its autotuner
    parameters   a launch's arguments as the parameters of its PTX
    writes       which of those a kernel may write through
    arrays       NumPy arrays and torch tensors as ranges of memory
    torch_cuda   torch passing for one with a GPU
    recording    the launches of a function, as an exported program
    program      that program's values and steps, and its file
    tails        whether the host may launch again after this launch

Invariants:
- Nothing here imports JAX, and nothing imports Triton or torch before the user's code has.
- A kernel is compiled by Triton itself, as for the real chip, in a temporary cache.
- An array is the whole allocation behind a view, so two views of one base share their memory.
"""

from tessera._triton.arrays import is_array, leaves
from tessera._triton.parameters import Launch
from tessera._triton.program import Program
from tessera._triton.recording import Recording, Simulate, StoppedError
from tessera._triton.standing_in import launching_with

__all__ = [
    "Launch",
    "Program",
    "Recording",
    "Simulate",
    "StoppedError",
    "is_array",
    "launching_with",
    "leaves",
]
