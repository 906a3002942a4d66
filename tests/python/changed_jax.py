"""Makes the installed JAX look like one in which something has moved."""

import functools
import importlib
import importlib.util
import os
import subprocess
import sys

import jax
import jax.experimental.pallas.tpu  # JAX's own modules import each other's names as they load
import jax.extend
import pytest


def remove(patch, attribute, *modules):
    """Takes a dotted attribute from each module that has it; with none, takes the module away."""
    for module in filter(importlib.util.find_spec, filter(None, modules)):
        *path, last = attribute.split(".")
        if attribute:
            owner = functools.reduce(getattr, path, importlib.import_module(module))
            patch.delattr(owner, last, raising=False)
        else:
            patch.setitem(sys.modules, module, None)


def rename_option(patch, option):
    """JAX goes on using the option, but no longer knows it by this name."""
    patch.delitem(jax.config._value_holders, option)


def set_version(patch, version):
    patch.setattr(jax, "__version__", version)


def for_good(change, *arguments):
    globals()[change](pytest.MonkeyPatch(), *arguments)


def in_new_processes(patch, folder, change, *arguments):
    """Every Python that starts from now on makes the change, before it imports Tessera."""
    call = f"for_good{(change.__name__, *arguments)!r}"
    (folder / "sitecustomize.py").write_text(f"from {__name__} import for_good\n{call}\n")
    patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def python(script):
    """What a script prints, and what it says on stderr. It must succeed."""
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr
