"""Whatever private part of JAX is taken away, the error names it.

Each name is removed in this process. A new process takes a second for each, so those tests take a
sample unless $EVERY_NAME is set, as it is in the slow tier.
"""

import inspect
import os
from types import SimpleNamespace
from unittest import mock

import jax
import pytest
import tessera
from jax.experimental import pallas as pl
from tessera._jax import jaxprs, private

from tests.harness import cli
from tests.python import changed_jax, stage

V5E = "--target", "tpu_v5e"
STAGE = "tests/python/stage.py"
NAMES = [name for name in private.NAMES if name.is_expected()]
SAMPLE = NAMES if os.environ.get("EVERY_NAME") else [private.DEVICE_KIND, private.RUN_SCOPED]
OPTIONS = ["jax_hlo_source_file_canonicalization_regex", "jax_mosaic_unzip_debug_locations"]
THROUGH_THE_API = """
import tessera
assert tessera.assume(1, when_verifying=2) == 1
try:
    tessera.verify(abs, 1.0, target="tpu_v5e")
except tessera.TesseraError as error:
    print(type(error).__name__, error)
"""


def where(name):
    return name.attribute, name.module, name.formerly


def assert_the_api_names(what):
    built = stage.build()
    for call in (tessera.verify, tessera.simulate):
        with pytest.raises(tessera.TesseraError) as raised:
            call(built[0], *built[1], target="tpu_v5e")
        assert f"has no {what}, " in str(raised.value)
        assert not isinstance(raised.value, tessera.InconclusiveError | tessera.VerificationError)


def test_with_nothing_removed_the_kernel_is_proved():
    function, arguments = stage.build()
    assert tessera.verify(function, *arguments, target="tpu_v5e")["verdict"] == "ok"


@pytest.mark.parametrize("name", NAMES, ids=str)
def test_a_name_that_is_gone_stops_the_api(name, monkeypatch):
    changed_jax.remove(monkeypatch, *where(name))
    assert_the_api_names(name)
    with pytest.raises(tessera.TesseraError, match=str(name)), tessera.target("tpu_v5e"):
        pass


@pytest.mark.parametrize("name", SAMPLE, ids=str)
def test_a_name_that_was_never_there(name, monkeypatch, tmp_path):
    changed_jax.in_new_processes(monkeypatch, tmp_path, changed_jax.remove, *where(name))
    message = cli.tessera("verify", STAGE, *V5E, status=2).stderr
    assert message.startswith(f"{STAGE}: error: JAX {jax.__version__} has no {name}, ")
    assert message.count("\n") == 1
    assert f"has no {name}, " in changed_jax.python(THROUGH_THE_API)[0]


@pytest.mark.parametrize("name", [name for name in NAMES if name.is_pinned], ids=str)
def test_an_alias_that_a_move_left_behind_is_not_taken_for_the_function(name, monkeypatch):
    monkeypatch.setattr(inspect.unwrap(name.get()), "__module__", "jax._src.elsewhere")
    assert_the_api_names(name)


def test_a_users_mock_is_not_taken_for_a_move():
    with mock.patch("jax._src.mesh_utils.create_device_mesh"), tessera.target("tpu_v5e"):
        assert jax.default_backend() == "tpu"


@pytest.fixture
def locations_may_be_unzipped(monkeypatch):
    monkeypatch.setenv("JAX_EXPORT_IGNORE_FORWARD_COMPATIBILITY", "1")
    jax.config.update("jax_export_ignore_forward_compatibility", True)
    yield
    jax.config.update("jax_export_ignore_forward_compatibility", False)


@pytest.mark.usefixtures("locations_may_be_unzipped")
@pytest.mark.parametrize("option", [option for option in OPTIONS if option in jax.config.values])
def test_an_option_that_was_renamed(option, monkeypatch, tmp_path):
    changed_jax.in_new_processes(monkeypatch, tmp_path, changed_jax.rename_option, option)
    assert f"has no option {option}, " in cli.tessera("verify", STAGE, *V5E, status=2).stderr
    changed_jax.rename_option(monkeypatch, option)
    assert_the_api_names(f"option {option}")


@pytest.mark.parametrize(
    "module, attribute",
    [
        ("jax.extend.backend", "get_compile_options"),
        ("jaxlib._jax", "LoadedExecutable.execute_sharded"),
    ],
)
def test_what_the_worker_lacks_is_an_error_at_the_host_op(module, attribute, exported, monkeypatch):
    changed_jax.in_new_processes(
        monkeypatch, exported.parent, changed_jax.remove, attribute, module
    )
    message = cli.tessera("run", exported, *V5E, "-o", exported.parent, status=2).stderr
    assert message.startswith("stage.py:") and f"has no {module}.{attribute}, " in message
    assert "Traceback" not in message


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "stage.tsx"
    cli.tessera("export", STAGE, *V5E, "-o", path)
    return path


def test_a_field_of_a_jaxpr_that_was_renamed():
    def copy(x_ref, o_ref):
        o_ref[...] = x_ref[...]

    x = jax.ShapeDtypeStruct((8, 128), "float32")
    traced = jax.jit(pl.pallas_call(copy, x)).trace(x)
    assert [body.parameters for body in jaxprs.bodies(traced)] == [["x_ref", "o_ref"]]
    (launch,) = (e for e in traced.jaxpr.eqns if "grid_mapping" in e.params)
    launch.params["grid_mapping"] = SimpleNamespace(num_index_operands=0)
    with pytest.raises(tessera.TesseraError, match=r"has no \S+\.block_mappings, "):
        jaxprs.bodies(traced)
    del launch.params["grid_mapping"]
    with pytest.raises(tessera.TesseraError, match="has no parameter grid_mapping of "):
        jaxprs.bodies(traced)
