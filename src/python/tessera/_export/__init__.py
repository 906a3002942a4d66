"""The exporter: from a JAX function, or StableHLO text, to the file that src/pallas reads.

    tracing      traces and lowers the function
    program      what that gave, with the sources that it names, ready to be saved
    graph        turns StableHLO into launches and the steps between them, with:
      steps        the program that is being built, and its JSON
      host_ops     the ops outside the kernels, which become segments when they are needed
      unrolling    loops and branches whose course is fixed
      dependence   what a condition depends on
      places       the user's line for an op
      odd_floats   arrays of a type that only a refused kernel can take
      mosaic       a TPU kernel's body, in the one form that C reads
      ptx_steps    a GPU kernel's PTX and launch
    preconditions  lowers a `requires` on the same inputs
    formulas/    that, and the segments, in the ops that a proof follows
    signatures   the names of references, which Mosaic loses

Invariants:
- What ships is JAX's own StableHLO text. The steps are cut from a parsed copy of it.
- The same sources give the same bytes from any folder: a file holds no time and no absolute path.
- What is valid but not modelled raises `_stablehlo.UnsupportedError`, before a file is written. If
  it concerns one launch, that step gets a `refusal` instead, so that the others can be checked.

Costs: JAX traces and lowers the function once, or twice if it uses a control. Each constant that is
folded is one compilation for the CPU. The whole file is held in memory until it is written.
"""

from tessera._container import WriteError
from tessera._export.preconditions import Precondition, precondition_for
from tessera._export.program import Origin, Pass, Program, describe, save
from tessera._export.tracing import Built, Exported, Finder, example_arrays, export, precondition_of

__all__ = [
    "Built",
    "Exported",
    "Finder",
    "Origin",
    "Pass",
    "Precondition",
    "Program",
    "WriteError",
    "describe",
    "example_arrays",
    "export",
    "precondition_for",
    "precondition_of",
    "save",
]
