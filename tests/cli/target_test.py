"""The Python API proves the function that the target would get, or says that it may not have."""

import importlib
import os
import subprocess
import sys
import tempfile
import textwrap
import warnings

import jax
import pytest
import tessera

# The race is only on the path that a TPU takes.
KERNEL = """import functools, jax, numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

def finds_tpu():
    try:
        return bool(jax.devices("tpu"))
    except RuntimeError:
        return False

cached = functools.cache(finds_tpu)
{top}

def kernel(x, o, tile, sem, *, on_tpu):
    copy = pltpu.async_copy(x, tile, sem)
    is_late = on_tpu() if callable(on_tpu) else on_tpu
    if not is_late:
        copy.wait()
    o[...] = tile[...]
    if is_late:
        copy.wait()

def build():
    x = np.ones((8, 128), np.float32)
    return pl.pallas_call(functools.partial(kernel, on_tpu={asks}), x,
                          in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
                          scratch_shapes=[pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA]), x
"""
KIND = '"TPU" in jax.devices()[0].device_kind'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def load(asks, top=""):
        name = f"kernel_{tmp_path.name}_{len(list(tmp_path.glob('*.py')))}"
        (tmp_path / f"{name}.py").write_text(KERNEL.format(asks=asks, top=top))
        importlib.invalidate_caches()
        return importlib.import_module(name)

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield load


@pytest.mark.parametrize(
    "asks",
    [
        KIND,
        'jax.devices()[0].platform == "tpu"',
        'jax.default_backend() == "tpu"',
        'jax.devices()[0].client.platform == "tpu"',
        "pltpu.is_tpu_device()",
        "finds_tpu()",
    ],
)
def test_a_build_that_asks_is_refused_outside_the_target(load, asks):
    module = load(asks)
    with pytest.raises(tessera.InconclusiveError, match=r"\.py:\d+: .*tessera.target"):
        tessera.verify(*module.build(), target="tpu_v5e")
    with tessera.target("tpu_v5e"), pytest.raises(tessera.VerificationError, match="race on tile"):
        tessera.verify(*module.build())


def test_a_question_at_import_is_noticed(load):
    module = load("ON_TPU", top=f"ON_TPU = {KIND}")
    with tessera.target("tpu_v5e"):
        with pytest.raises(tessera.InconclusiveError):
            tessera.simulate(*module.build())
        with pytest.raises(tessera.InconclusiveError):
            tessera.verify(*module.build())
        with pytest.raises(tessera.VerificationError):
            tessera.verify(*importlib.reload(module).build())


def test_a_question_in_another_module_is_noticed(load):
    settings = load("False", top=f"ON_TPU = {KIND}")
    module = load("ON_TPU", top=f"from {settings.__name__} import ON_TPU")
    with pytest.warns(UserWarning, match="another chip"):
        proof = tessera.verify(*module.build(), target="tpu_v5e")
    assert [warning["kind"] for warning in proof["warnings"]] == ["other_chip"]
    with pytest.raises(tessera.InconclusiveError):
        tessera.verify(*module.build(), target="tpu_v5e", strict=True)


def test_an_answer_that_was_cached_is_noticed(load):
    module = load("cached()")
    module.build()
    with tessera.target("tpu_v5e"), pytest.raises(tessera.InconclusiveError):
        tessera.verify(*module.build())


def test_a_build_for_another_tpu_is_refused(load):
    with tessera.target("tpu_v5e"):
        built = load("pltpu.get_tpu_info().generation >= 6").build()
    with pytest.raises(tessera.InconclusiveError, match="TPU v5 lite"):
        tessera.verify(*built, target="tpu_v6e")


def test_a_kernel_that_does_not_ask_is_not_blamed_for_one_that_does(load):
    with pytest.raises(tessera.InconclusiveError):
        tessera.verify(*load(KIND).build(), target="tpu_v5e")
    proof = tessera.verify(*load("False").build(), target="tpu_v5e", strict=True)
    assert (proof["verdict"], proof["warnings"], proof["scope"]["strict"]) == ("ok", [], True)


def test_an_answer_that_the_caller_passes_on_is_noticed(load):
    with tessera.target("tpu_v5e"):
        module = load("ON_TPU")
    module.ON_TPU = jax.default_backend() == "tpu"
    assert not module.ON_TPU
    with pytest.warns(UserWarning, match="another chip"):
        tessera.verify(*module.build(), target="tpu_v5e")


def test_an_answer_among_the_arguments_is_noticed(load):
    function, x = load("False").build()
    with pytest.warns(UserWarning, match="another chip"):
        tessera.verify(
            function if jax.default_backend() == "cpu" else None,
            x,
            target="tpu_v5e",
        )


def test_a_question_while_tracing_gets_the_targets_answer(load):
    built = load("finds_tpu").build()
    jax.eval_shape(*built)
    with pytest.raises(tessera.VerificationError):
        tessera.verify(*built, target="tpu_v5e")


def test_a_build_from_before_tessera_was_imported_is_suspected(tmp_path):
    (tmp_path / "early.py").write_text(KERNEL.format(asks=KIND, top=""))
    script = """
        import early
        built = early.build()
        import tessera
        tessera.verify(*built, target="tpu_v5e")
    """
    path = os.pathsep.join([str(tmp_path), *map(os.path.abspath, sys.path)])
    done = subprocess.run(
        [sys.executable, "-B", "-c", textwrap.dedent(script)],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "before tessera was imported" in done.stderr


def test_a_missing_temporary_folder_is_a_tessera_error(load, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(tessera.TesseraError, match="temporary directory"):
        tessera.verify(*load("False").build(), target="tpu_v5e")
