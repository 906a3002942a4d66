"""Everything that Tessera takes from JAX beyond its stable API.

That is `jax._src`, `jax.extend`, `jax.interpreters` and `jaxlib`, the fields of a jaxpr, every
patch, and every match against the name of one of JAX's files or functions. The rest of the package
calls this folder, so a new JAX is met here alone. tests/python/boundary_test.py holds that line.

    versions    which JAX is supported
    private     the table of private names, and the check that each is still there
    devices     patches that route questions about a device to Tessera
    paper_devices  a pod's worth of them, without a thread for each
    lowering    from a jitted function to StableHLO with exact locations
    compilation patches that hand a computation with a kernel to Tessera, in XLA's place
    host_rules  lowering the ops beside such a kernel so that a CPU can evaluate them
    callbacks   calls back into Python from such a computation
    jaxprs      reading a traced program, with the next four
    equations   walking a jaxpr
    references  the user's names for references
    loops       and for indices
    source      what the Python source says of both
    mosaic_gpu  from a GPU kernel's module to its PTX and launch, with the next two
    gpu_compiler the process that does so
    gpu_names   the user's names for what such a kernel has
    folders     which files are JAX's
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
