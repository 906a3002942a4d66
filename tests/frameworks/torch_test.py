"""A packaged kernel, called from PyTorch on the emulator."""

import importlib

import pytest
import torch

from tests.frameworks.release import K, M, N, integers, release, sample

__all__ = ["release"]


@pytest.fixture(scope="module")
def load(release):
    return lambda name: importlib.import_module("tessera_torch").load(release, name)


@pytest.fixture(scope="module")
def matmul(load):
    return load("matmul")


def tensor(*shape, seed=0, dtype=torch.bfloat16):
    return torch.from_numpy(integers(*shape, seed=seed)).to(dtype)


A, B = tensor(M, K, seed=1), tensor(K, N, seed=2)


def test_the_manuals_lines(release):
    names = {"a": A, "b": B}
    exec(sample(release, "tessera_torch"), names)
    assert torch.equal(names["c"], A @ B)


def test_into_a_given_tensor(matmul):
    c = torch.zeros(M, N, dtype=torch.bfloat16)
    assert matmul(A, B, out=c) is c
    assert torch.equal(c, A @ B)


def test_a_view_that_is_dense(matmul):
    stacked = torch.stack([B + 1, B])
    assert torch.equal(matmul(A, stacked[1]), A @ B)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((A,), TypeError, "takes 2 tensors: a, b"),
        ((A, 3), TypeError, "takes 2 tensors"),
        ((A.half(), B), TypeError, r"'a' must be bfloat16\[136, 96\], but has other elements"),
        ((A, B[:, :64]), TypeError, "'b' must be .* dimension 1 has size 64"),
        ((A[None], B), TypeError, "has 3 dimensions"),
        ((A, B.T.contiguous().T), ValueError, "'b' must be dense .* stride 96, not 1"),
        ((A, torch.cat([B, B], 1)[:, :N]), ValueError, "dimension 0 has stride 144, not 72"),
        ((A[:1].expand(M, K), B), ValueError, "stride 0, not 96"),
        ((A.clone().requires_grad_(), B), RuntimeError, "no derivative"),
    ],
)
def test_refuses(matmul, arguments, error, message):
    with pytest.raises(error, match=message):
        matmul(*arguments)


def test_weights_need_only_no_grad(matmul):
    with torch.no_grad():
        assert torch.equal(matmul(A, torch.nn.Parameter(B)), A @ B)
    with torch.inference_mode():
        assert torch.equal(matmul(A.clone(), B), A @ B)


def test_an_update_in_place(load):
    update = load("update")
    x, total = (tensor(8, 128, seed=seed, dtype=torch.float32) for seed in (1, 2))
    before = total.clone()
    weight = torch.ones((), requires_grad=True)
    saves_total = (weight * total).sum()
    same, new_total = update(x, total)
    assert new_total is total
    assert torch.equal(total, before + x)
    assert torch.equal(same, x == before)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saves_total.backward()
    with pytest.raises(ValueError, match="'new_total' is written, so it may not overlap 'x'"):
        update(total, total)
    with pytest.raises(ValueError, match="'new_total' must be the input 'total'"):
        update(x, total, out=(same, before))


def test_fp8(load):
    x = tensor(128, dtype=torch.float8_e4m3fn)
    assert torch.equal(load("widen")(x), x.float())


def test_another_compilers_kernel(load):
    x = tensor(100, 72, dtype=torch.float32)
    assert torch.equal(load("transpose")(x), x.T)
