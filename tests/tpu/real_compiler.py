"""The real TPU compiler, for topologies that are not attached.

As it loads, libtpu asks a cloud metadata server about its machine. It is told not to, and is loaded
only where there is no network to ask on.
"""

import functools
import os
import socket

import numpy as np
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jax.experimental import topologies
from jaxlib.mlir import ir

_TOPOLOGIES = {
    "tpu_v4": "v4:2x2x1",
    "tpu_v5e": "v5e:2x2",
    "tpu_v5p": "v5p:2x2x1",
    "tpu_v6e": "v6e:2x2",
    "tpu_7x": "tpu7x:2x2x1",
}


@functools.cache
def devices(target):
    others = [name for _, name in socket.if_nameindex() if name != "lo"]
    if others:
        raise RuntimeError(f"libtpu is not loaded while there is a network: {others}")
    os.environ.update(
        TPU_SKIP_MDS_QUERY="1",
        TPU_ACCELERATOR_TYPE="v5litepod-4",
        TPU_WORKER_HOSTNAMES="localhost",
        TPU_LOG_DIR="disabled",
        ALLOW_MULTIPLE_LIBTPU_LOAD="1",
    )
    options = {"chip_config_name": "megacore"} if target in ("tpu_v4", "tpu_v5p") else {}
    return topologies.get_topology_desc(_TOPOLOGIES[target], "tpu", **options).devices


def compile_text(stablehlo, target):
    """Hands the text to the PJRT client as it is. Raises what the compiler refuses."""
    devices(target)
    with mlir.make_ir_context():
        module = ir.Module.parse(stablehlo)
        count = module.operation.attributes["mhlo.num_partitions"].value
        chosen = devices(target)[:count]
        options = compiler.get_compile_options(1, count, np.array([chosen]))
        options.executable_build_options.use_shardy_partitioner = True
        return chosen[0].client.compile(module, xla_client.DeviceList(tuple(chosen)), options)
