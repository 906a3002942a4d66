"""From StableHLO to the formulas of src/ir/formula.h, which a proof can follow on unknown values.

    translation  walks a function, and unrolls its loops, with the rules in the next four
    elementwise  arithmetic, logic and conversions
    comparisons  also in the total order of floats
    indexing     slices, gathers and scatters
    reductions   folds, windows, products and sorts
    constants    literals, and what JAX computes beforehand because it rounds
    moves        reshaping, slicing and joining an array
    nodes        a formula's nodes, and its JSON

Invariants:
- Any op has a formula. One without a rule, or outside what its rule covers, gives unknown values.
- Where `_host/mark_rules.py` makes an element unwritten or poison, so does the formula. No rule may
  therefore simplify an operand away, or leave it only under a select or a move.

Costs: a formula's size follows the ops, with loops unrolled, and not the arrays, but for constants.
A function with constants that round costs one compilation for the CPU.
"""

from tessera._export.formulas.translation import describe

__all__ = ["describe"]
