"""Makes JAX, on a CPU, answer every question about its devices as the target would.

Kernels choose block sizes and types by the chip. Without this, the kernel that is proved would not
be the one that runs.

    chip        which chip JAX passes for at the moment
    answers     what that chip's devices say of their place, their memory and their software
    questions   the record of who was told what, and whether that may have shaped a function

Life cycle: `import tessera` calls `watch`, which patches JAX for the life of the process. Outside
`impersonating`, every answer is still JAX's own, and is only noted.

A question from outside JAX costs a walk of the stack. One record is kept for each distinct stack
and answer, and none is dropped.
"""

from tessera._chip import Chip
from tessera._target.chip import current, impersonating, lowering_context, watch

__all__ = ["Chip", "current", "impersonating", "lowering_context", "watch"]
