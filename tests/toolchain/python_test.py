"""The pinned Python is trimmed, and a user's reference or input generator must not notice."""

import importlib
import pkgutil

import pytest


@pytest.mark.parametrize("package", ["numpy", "scipy", "jax.scipy"])
def test_every_public_module_imports(package):
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = {module.name for module in modules if not module.name.startswith("_")} - {"conftest"}
    assert names
    for name in sorted(names):
        importlib.import_module(f"{package}.{name}")
