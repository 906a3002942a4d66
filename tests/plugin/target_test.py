"""Inside `tessera.target`, every way to run a kernel gives NumPy's values and a verdict."""

import functools
import subprocess
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax.experimental import io_callback
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from tessera import _command, _proofs

from tests.plugin import kernels
from tests.plugin.kernels import X, double, flag, racy_if, staged

racy = functools.partial(staged, early=True)


@pytest.fixture
def proofs():
    with tessera.target("tpu_v5e", devices=4) as heard:
        yield heard


def verdicts(proofs):
    return [proof.verdict for proof in proofs]


def with_gradient(kernel):
    function = jax.custom_vjp(lambda x: kernel(x))
    function.defvjp(lambda x: (x, None), lambda _, g: (kernel(g),))
    return function


def over_devices(function):
    mesh = jax.make_mesh((4,), ("x",), (jax.sharding.AxisType.Auto,))
    return jax.shard_map(
        function, mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"), check_vma=False
    )


def through_a_reference(kernel):
    reference = jax.new_ref(jnp.asarray(X))

    @jax.jit
    def update():
        reference[...] = kernel(reference[...])

    update()
    return reference[...]


# Each gives X if its kernel is the identity.
WAYS = {
    "eager": lambda k: k(X),
    "jit": lambda k: jax.jit(lambda x: k(x + 1) - 1)(X),
    "no_jit": lambda k: jax.disable_jit()(k)(X),
    "ahead_of_time": lambda k: jax.jit(k).lower(kernels.like(X)).compile()(X),
    "for_a_tpu": lambda k: jax.jit(k).trace(X).lower(lowering_platforms=("tpu",)).compile()(X),
    "exported": lambda k: jax.export.export(jax.jit(k))(X).call(X),
    "grad": lambda k: jax.grad(lambda x: (with_gradient(k)(x) * X).sum())(X),
    "vmap": lambda k: jax.vmap(jax.custom_batching.sequential_vmap(k))(np.stack([X, -X]))[0],
    "scan": lambda k: jax.lax.scan(lambda x, _: (k(x), None), X, length=3)[0],
    "cond": lambda k: jax.jit(lambda x: jax.lax.cond(x[0, 1] > 0, k, jnp.negative, x))(X),
    "while": lambda k: jax.lax.while_loop(
        lambda s: s[0] < s[1][0, 2], lambda s: (s[0] + 1, k(s[1])), (0.0, X)
    )[1],
    "by_platform": lambda k: jax.lax.platform_dependent(X, tpu=k, default=jnp.negative),
    "shard_map": lambda k: over_devices(k)(np.tile(X, (4, 1)))[:8],
    "shard_map_in_jit": lambda k: jax.jit(over_devices(k))(np.tile(X, (4, 1)))[:8],
    "reference": through_a_reference,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_right_kernel_is_simulated_and_proved(way, proofs):
    np.testing.assert_array_equal(WAYS[way](lambda x: staged(x)), X)
    assert set(verdicts(proofs)) == {"ok"}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.usefixtures("proofs")
def test_a_race_is_raised_from_the_call(way):
    with pytest.raises(tessera.VerificationError, match=r"kernels.py:\d+.*race on") as raised:
        WAYS[way](lambda x: racy(x))
    assert raised.value.report["verdict"] == "race"
    if way != "exported":  # which keeps no names
        assert "race on tile" in str(raised.value)
        assert "o_ref[...] = tile[...]" in str(raised.value)


def test_vmap_adds_to_the_grid(proofs):
    batch = np.stack([X, -X])
    np.testing.assert_array_equal(jax.vmap(double)(batch), batch * 2)
    assert [kernel["name"] for (proof,) in [proofs] for kernel in proof.kernels] == ["doubling"]


def test_what_holds_no_kernel_is_left_to_xla(proofs):
    assert jax.jit(jnp.sum, compiler_options={"xla_tpu_scoped_vmem_limit_kib": 1})(X) == X.sum()
    np.testing.assert_array_equal(double(X, interpret=True), X * 2)
    assert proofs == []
    assert jax.jit(lambda x: (double(x), x.sum())[1])(X) == X.sum()  # JAX may drop the kernel


def test_outside_jax_is_itself_again():
    jitted = jax.jit(double)
    with tessera.target("tpu_v5e", devices=4):
        jitted(X)
    with pytest.raises(ValueError, match="Only interpret mode"):
        jitted(X)


def test_devices_exchange_blocks_and_the_result_is_sharded(proofs):
    x = np.arange(32 * 128, dtype=np.float32).reshape(32, 128)
    result = jax.jit(over_devices(kernels.pass_right))(x)
    np.testing.assert_array_equal(result, np.roll(x, 8, axis=0))
    assert result.sharding.spec == jax.P("x")
    assert proofs[0].report["scope"]["devices"] == 4


def test_a_copy_outlives_its_kernel(proofs):
    whole = jax.jit(lambda x: kernels.finish_copy(*kernels.start_copy(x)))
    np.testing.assert_array_equal(whole(X), X)
    assert [kernel["name"] for kernel in proofs[0].kernels] == ["starting", "finishing"]
    with pytest.raises(tessera.VerificationError):
        jax.jit(lambda x: kernels.start_copy(x)[1])(X)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e4m3fn, jnp.int4, jnp.int8, jnp.bool_])
@pytest.mark.usefixtures("proofs")
def test_types_come_back_as_they_went(dtype):
    x = jnp.asarray(np.tile(X, (8, 1)) % 7 - 3).astype(dtype)
    same, other = jax.jit(lambda x, y: (x, staged(y)))(x, X)
    assert (same.dtype, other.dtype) == (x.dtype, X.dtype)
    np.testing.assert_array_equal(same.astype(np.float32), x.astype(np.float32))


@pytest.mark.usefixtures("proofs")
def test_keys_pass_through():
    key = jax.random.key(3)
    folded, _ = jax.jit(lambda key, x: (jax.random.fold_in(key, 1), staged(x)))(key, X)
    assert folded == jax.random.fold_in(key, 1)


@pytest.mark.usefixtures("proofs")
def test_a_donated_argument_is_deleted():
    kept, given = jnp.asarray(X), jnp.array(X)
    result = jax.jit(lambda a, b: double(a) + b, donate_argnums=1)(kept, given)
    np.testing.assert_array_equal(result, X * 3)
    assert (kept.is_deleted(), given.is_deleted()) == (False, True)


@pytest.mark.usefixtures("proofs")
def test_a_result_may_be_in_the_hosts_memory():
    host = jnp.asarray(X).sharding.with_memory_kind("pinned_host")
    result = jax.jit(double, out_shardings=host)(X)
    assert result.sharding.memory_kind == "pinned_host"
    np.testing.assert_array_equal(result, X * 2)


def test_a_failure_of_tessera_is_no_refusal(proofs, monkeypatch):
    monkeypatch.setattr(_proofs, "simulate", lambda *_: _command.Done(2, "", "the disk is full"))
    with pytest.raises(tessera.TesseraError, match="the disk is full") as caught:
        double(X)
    assert not isinstance(caught.value, jax.errors.JaxRuntimeError)
    assert verdicts(proofs) == ["error"]


@pytest.mark.usefixtures("proofs")
def test_too_much_vmem_is_refused_as_it_is_compiled():
    limited = functools.partial(double, compiler_params=pltpu.CompilerParams(vmem_limit_bytes=1024))
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jax.jit(limited).lower(X).compile()
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        limited(X)


def test_host_ops_need_no_second_python(proofs, monkeypatch):
    monkeypatch.setenv("TESSERA_PYTHON", "/nonexistent")
    np.testing.assert_array_equal(
        jax.jit(lambda x: double(x.T.T + 1).sum(0))(X), (2 * X + 2).sum(0)
    )
    assert verdicts(proofs) == ["ok"]


def test_python_is_called_back_once_beside_a_kernel(proofs):
    seen = []

    @jax.jit
    def watched(x):
        def step(i, x):
            jax.debug.callback(lambda i, value: seen.append((int(i), float(value))), i, x[0, 1])
            return double(x)

        shifted = jax.pure_callback(lambda x: x + 1, kernels.like(x), x)
        return jax.lax.fori_loop(0, 3, step, shifted)

    np.testing.assert_array_equal(watched(X), (X + 1) * 8)
    assert seen == [(0, 2), (1, 4), (2, 8)]
    assert verdicts(proofs) == ["ok"]


@pytest.mark.usefixtures("proofs")
def test_each_device_calls_back(capsys):
    def printing(x):
        jax.debug.print("device {}", jax.lax.axis_index("x"))
        return double(x)

    jax.jit(over_devices(printing))(np.tile(X, (4, 1)))
    assert sorted(capsys.readouterr().out.splitlines()) == [f"device {i}" for i in range(4)]


@pytest.mark.usefixtures("proofs")
def test_what_python_gives_is_unknown_to_a_proof():
    """It may answer the simulation one way and the proof another."""
    answers = iter([1, 0, 0, 0])

    def asking(x):
        return racy_if(io_callback(lambda: flag(next(answers)), kernels.like(flag(0))), x)

    with pytest.raises(tessera.InconclusiveError):
        jax.jit(asking)(X)


@pytest.mark.usefixtures("proofs")
def test_an_ordered_callback_is_not_modelled():
    with pytest.raises(tessera.InconclusiveError, match="token"):
        jax.jit(lambda x: (jax.debug.print("first", ordered=True), double(x)))(X)


@pytest.mark.usefixtures("proofs")
def test_the_gradient_of_an_integer_has_no_values():
    def loss(n, x):
        return (with_gradient(staged)(x) * X).sum() + n

    of_n, of_x = jax.jit(jax.grad(loss, (0, 1), allow_int=True))(3, X)
    assert of_n.dtype == jax.dtypes.float0
    np.testing.assert_array_equal(of_x, X)


@pytest.mark.usefixtures("proofs")
def test_a_guard_on_transfers_does_not_see_the_simulators():
    x = jnp.asarray(X)
    with jax.transfer_guard("disallow"):
        result = jax.jit(lambda x: double(x + 1))(x)
    np.testing.assert_array_equal(result, 2 * X + 2)


@pytest.fixture
def commands(monkeypatch):
    started = []

    class Recording(subprocess.Popen):
        def __init__(self, arguments, **options):
            started.append(arguments[1])
            super().__init__(arguments, **options)

    monkeypatch.setattr(subprocess, "Popen", Recording)
    return started


def test_a_proof_for_all_inputs_is_made_once(proofs, commands):
    jitted = jax.jit(staged)
    for x in (X, X + 1):
        np.testing.assert_array_equal(jitted(x), x)
    assert commands == ["run", "verify", "run"]
    assert verdicts(proofs) == ["ok", "ok"]


def test_a_proof_for_given_inputs_is_made_for_each(proofs):
    racy_if(flag(0), X)
    assert proofs[0].report["scope"]["inputs"] == "given"
    for _ in range(2):
        with pytest.raises(tessera.VerificationError):
            racy_if(flag(1), X)


def test_with_warn_the_results_are_given():
    with tessera.target("tpu_v5e", devices=4, findings="warn") as proofs:
        with pytest.warns(UserWarning, match="race on tile"):
            np.testing.assert_array_equal(racy(X), X)
        with pytest.warns(UserWarning, match="deadlock"), pytest.raises(tessera.VerificationError):
            staged(X, hang=True)
    assert verdicts(proofs) == ["race", "deadlock"]


def test_input_sets_are_proved_too():
    sets = [(kernels.like(flag(0)), -X), (flag(1), X)]
    with tessera.target("tpu_v5e", devices=4, input_sets=sets):
        double(np.tile(X, (2, 1)))
        with pytest.raises(tessera.VerificationError, match="race on tile"):
            racy_if(flag(0), X)


def test_an_input_set_that_fits_nothing_is_an_error():
    with pytest.raises(tessera.TesseraError, match="input set 1 was not checked"):
        with tessera.target("tpu_v5e", devices=4, input_sets=[(flag(1), X.T)]):
            racy_if(flag(0), X)


def test_threads_compile_at_once(proofs):
    def compile_and_run(rows):
        x = np.tile(X, (rows, 1))
        return (jax.jit(lambda x: staged(x)).lower(x).compile()(x) == x).all()

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(compile_and_run, range(1, 5)))
    assert verdicts(proofs) == ["ok"] * 4


def test_the_calls_take_input_sets_and_budgets():
    verify = functools.partial(tessera.verify, racy_if, flag(0), X, target="tpu_v5e")
    assert len(verify(input_sets=[(flag(2), kernels.like(X))])["scope"]["input_sets"]) == 2
    with pytest.raises(tessera.VerificationError):
        verify(input_sets=[(flag(2), X), (flag(1), X)])
    for budget in ({"max_steps": 1}, {"max_memory": "1K"}):
        with pytest.raises(tessera.InconclusiveError):
            verify(**budget)
        with pytest.raises(tessera.InconclusiveError):
            tessera.simulate(staged, X, target="tpu_v5e", **budget)
    with pytest.raises(TypeError, match="'step' is no option"):
        verify(step=1)


def test_verify_takes_the_options_of_the_target_around_it():
    with tessera.target("tpu_v5e", devices=4, launches=2):
        assert tessera.verify(staged, X)["scope"]["launches"] == 2
        assert tessera.verify(staged, X, launches=3)["scope"]["launches"] == 3


def steered(x):
    """Only the verifier sees the read that races."""

    def steering(x_hbm, o_ref, sem):
        copy = pltpu.async_copy(x_hbm, o_ref, sem)
        tessera.pretend(read_refs=[o_ref])
        copy.wait()

    specs = {"in_specs": [kernels.IN_HBM], "scratch_shapes": [pltpu.SemaphoreType.DMA]}
    return pl.pallas_call(steering, kernels.like(x), **specs)(x)


@pytest.mark.parametrize("way", ["eager", "jit", "ahead_of_time"])
@pytest.mark.usefixtures("proofs")
def test_controls_take_effect(way):
    with pytest.raises(tessera.VerificationError, match="race on o_ref"):
        WAYS[way](steered)


def test_controls_that_cannot_take_effect_are_not_passed_over_in_silence():
    with tessera.target("tpu_v5e", devices=4, strict=True):
        with pytest.raises(tessera.InconclusiveError, match="controls had no effect"):
            WAYS["scan"](steered)


@pytest.mark.usefixtures("proofs")
def test_devices_cannot_be_added_later():
    jax.devices()
    with pytest.raises(tessera.TesseraError, match="already made 4 devices"):
        tessera.target("tpu_v5e", devices=2).__enter__()
