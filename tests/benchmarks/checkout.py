"""Imports a kernel of tpu-inference, from the checkout that $TPU_INFERENCE names."""

import importlib
import os
import sys
import types
from pathlib import Path


def import_kernel(name):
    # The package's own __init__.py asks a cloud's metadata server for the chip, so it is never run.
    package = sys.modules["tpu_inference"] = types.ModuleType("tpu_inference")
    package.__path__ = [str(Path(os.environ["TPU_INFERENCE"], "tpu_inference"))]
    # The logger is vLLM's.
    sys.modules["tpu_inference.logger"] = types.SimpleNamespace(init_logger=lambda name: None)
    return importlib.import_module(f"tpu_inference.kernels.{name}.kernel")
