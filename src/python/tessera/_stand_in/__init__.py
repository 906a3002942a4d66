"""Tessera in the place of a chip: each computation that holds a kernel is simulated and proved.

    setting       the chip, the options and the listener that hold at the moment
    runner        each run of one program, with its proof
    computation   one computation of JAX's, from its lowering on; only this imports JAX
    launches      the same for a launch of Triton's

Invariants:
- A result is given only after its computation has a verdict, for these inputs and these options,
  and the listener has been told. It is told again each time, also of a verdict that was kept.
- JAX's executables outlive a test, so a run takes the setting of its own moment.

Costs: a computation is described once. Each run writes its inputs to a temporary file and starts
the command to simulate, and again to prove unless the last proof covers these inputs too.
"""

from tessera._stand_in.setting import Setting, applied, current, let_overhear

__all__ = ["Setting", "applied", "current", "let_overhear"]
