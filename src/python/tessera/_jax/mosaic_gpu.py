"""From a Mosaic GPU module to the PTX that JAX would load and the launch that it would make.

JAX's own CUDA plugin does both, in the process that `gpu_compiler` describes. A module costs one
such process, and a run of ptxas in it.
"""

import contextlib
import dataclasses
import importlib.metadata
import importlib.util
import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from tessera._errors import TesseraError, UnsupportedJaxError
from tessera._jax import private, versions

CALL_TARGET = "mosaic_gpu_v2"
TRITON_CALL_TARGETS = ("__gpu$xla.gpu.triton", "triton_kernel_call", "triton_kernel_call_ffi")
MAP_MARK = b"\xa7tensor\xa7"  # opens a tensor map in a parameter; its number follows, in 8 bytes

_HOST_TAKES_KERNEL_SINCE = (0, 12)
_REGISTERS_NVPTX_SINCE = (0, 11)


class CompilerError(TesseraError):
    """JAX's compiler refused a kernel, as it would on a GPU."""


@dataclasses.dataclass(frozen=True)
class Compiled:
    """`launch` and `maps` have the driver's arguments, and each parameter's bytes in hex."""

    ptx: str
    launch: dict[str, Any]
    maps: list[dict[str, Any]]


def _installed(path: str) -> str | None:
    """A file of a package, wherever Python would import it from."""
    paths = (os.path.abspath(os.path.join(folder, path)) for folder in sys.path)
    return next(filter(os.path.exists, paths), None)


def _install_advice(missing: Sequence[str]) -> UnsupportedJaxError:
    version = importlib.metadata.version("jaxlib")
    return UnsupportedJaxError(
        f"Mosaic GPU kernels need JAX's CUDA compiler, though no GPU, and {sys.executable} has no "
        f"{', '.join(missing)}; install them with: pip install jax-cuda13-plugin=={version} "
        f"jax-cuda13-pjrt=={version} nvidia-cuda-nvcc absl-py"
    )


def _cuda_root() -> str | None:
    """A folder with ptxas and libdevice: the one that JAX takes, or else the package's."""
    needed = ("bin/ptxas", "nvvm/libdevice/libdevice.10.bc")
    roots = filter(None, (private.CUDA_PATH.get(), _installed("nvidia/cu13")))
    return next((r for r in roots if all(os.path.exists(f"{r}/{path}") for path in needed)), None)


def _tools() -> tuple[str, str, str]:
    """The plugin, the library that its host code calls, and the folder of CUDA's tools."""
    for cuda in ("cuda12", "cuda13"):
        plugin = _installed(f"jax_plugins/xla_{cuda}/xla_cuda_plugin.so")
        runtime = _installed(f"jax_{cuda}_plugin/libmosaic_gpu_runtime.so")
        if plugin and runtime:
            break
    found = {
        "jax-cuda13-plugin": runtime,
        "jax-cuda13-pjrt": plugin,
        "nvidia-cuda-nvcc": (root := _cuda_root()),
        "absl-py": importlib.util.find_spec("absl"),
    }
    if not (plugin and runtime and root and all(found.values())):
        raise _install_advice([name for name, there in found.items() if not there])
    for name in (f"jax-{cuda}-plugin", f"jax-{cuda}-pjrt"):
        for each in importlib.metadata.distributions(name=name):
            if each.version != importlib.metadata.version("jaxlib"):
                raise _install_advice([f"{name} of jaxlib's version (it has {each.version})"])
            break
    return plugin, runtime, root


@contextlib.contextmanager
def naming_missing_tools() -> Iterator[None]:
    """Inside, an import of Mosaic GPU that fails for want of a package says what to install."""
    try:
        yield
    except ImportError as error:
        if error.name == "absl" or "Mosaic GPU" in str(error):
            _tools()
        raise


def _environment(runtime: str, root: str) -> dict[str, str]:
    kept = {k: v for k, v in os.environ.items() if not k.startswith("MOSAIC_GPU_DUMP")}
    return {
        **kept,
        "CUDA_ROOT": root,
        "MOSAIC_GPU_CUDA_ROOT": root,
        "MOSAIC_GPU_DUMP_PTX": "1",
        "MOSAIC_GPU_RUNTIME_LIB_PATH": runtime,
        "PATH": os.pathsep.join([os.path.join(root, "bin"), os.environ.get("PATH", "")]),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={root}",
    }


def compile_module(module: bytes, buffers: Sequence[int], capability: Sequence[int]) -> Compiled:
    """`buffers` are the addresses to give the host function: the operands, then the results."""
    plugin, runtime, root = _tools()
    with tempfile.TemporaryDirectory(prefix="tessera.") as folder:
        output, printed = pathlib.Path(folder, "launch.json"), pathlib.Path(folder, "printed")
        request = {
            "plugin": plugin,
            "output": str(output),
            "printed": str(printed),
            "buffers": buffers,
            "capability": capability,
            "map_mark": MAP_MARK.hex(),
            "host_takes_kernel": versions.installed() >= _HOST_TAKES_KERNEL_SINCE,
            "lacks_nvptx": versions.installed() < _REGISTERS_NVPTX_SINCE,
        }
        script = os.path.join(os.path.dirname(__file__), "gpu_compiler.py")
        with printed.open("wb") as stdout:
            done = subprocess.run(
                [sys.executable, "-P", script, json.dumps(request)],
                input=module,
                stdout=stdout,
                stderr=subprocess.PIPE,
                env=_environment(runtime, root),
                check=False,
            )
        if done.returncode or not output.exists():
            said = done.stderr.decode(errors="replace").strip()[:4000]
            ending = f"it ended with status {done.returncode}, and gave no reason"
            raise CompilerError(f"JAX's compiler refused the kernel: {said or ending}")
        record = json.loads(output.read_text(encoding="utf-8"))
        ptx = printed.read_text(encoding="utf-8", errors="surrogateescape")
    if len(record["launches"]) != 1 or len(re.findall(r"\.entry\s", ptx)) != 1:
        raise private.moved("host function that launches one Mosaic GPU kernel once")
    return Compiled(ptx, record["launches"][0], record["maps"])


def _config(call: Any) -> dict[str, Any]:
    return {item.name: item.attr for item in call.attributes["mhlo.backend_config"]}


def module_of(call: Any) -> bytes:
    """The serialised module of a custom call to `CALL_TARGET`."""
    if "module" not in (config := _config(call)):
        raise private.moved(f"attribute module of {CALL_TARGET}")
    return bytes(config["module"].value_bytes)


def communicates(call: Any) -> bool:
    """Whether a kernel reaches other GPUs."""
    config = _config(call)
    flags = ("uses_xla_collective_metadata", "use_custom_barrier")
    is_flagged = any(config[flag].value for flag in flags if flag in config)
    return is_flagged or "xla_replica_ids" in config or b"nvshmem_" in module_of(call)
