"""Everything that Tessera takes from JAX beyond its stable API.

That is `jax._src`, `jax.extend`, `jax.interpreters` and `jaxlib`, the fields of a jaxpr, every
patch, and every match against the name of one of JAX's files or functions. The rest of the package
calls this folder, so a new JAX is met here alone. tests/python/boundary_test.py holds that line.

    versions    which JAX is supported
    private     the table of private names, and the check that each is still there
    devices     patches that route questions about a device to Tessera
    lowering    from a jitted function to StableHLO with exact locations
    compilation patches that hand a computation with a kernel to Tessera, in XLA's place
    jaxprs      reading a traced program
    mlir        MLIR's bindings, with JAX's dialects
    execution   running StableHLO on the CPU

Invariants:
- What has moved raises UnsupportedJaxError with its name. Nothing here has a default to fall back
  on, since a patch that missed would have Tessera prove another kernel than the one that ships.
- Importing these modules patches nothing, and needs nothing private but `jaxlib.mlir.ir`, which JAX
  itself imports. A kernel that only uses the controls must load on a JAX that is not supported.
- This folder imports nothing of the package but `_errors`.

A name is looked up at each use, which costs a few dictionary look-ups.
"""
