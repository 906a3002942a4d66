"""The host worker's work: evaluating the ops between kernels, and following marks through them.

A mark says of one element whether it is sound, unknown, unwritten or poison.

    channel      requests and replies over a socket
    requests     one request from its blobs to its reply
    replicas     a segment's values on every replica
    following    marks through a segment, with its branches, loops and collectives
    nans         the same, when marks stand for the origins of NaNs
    mark_rules   marks through one op
    marks        an array of marks, stored by where they change

Invariants:
- A mark may be worse than the truth, and never better. An op with no rule gives every result the
  worst mark of any operand, and a pattern that is too intricate is refused.
- In the worker these modules are loaded from text, without `tessera/__init__.py`. So they have no
  `__file__`, and import only `_jax`, `_stablehlo`, `_json` and `_errors`.

Costs: a segment is parsed once and compiled once, and both are kept. Marks are followed only if an
input has any, or if a TPU would compute the segment differently.
"""
