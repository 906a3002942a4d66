"""Triton kernels on torch tensors, from host code that takes a GPU for granted."""

import numpy as np
import pytest
import tessera
import torch

from tests.gpu_python import exported
from tests.gpu_python.exported import GPU, KERNELS
from tests.gpu_python.kernels.torch_double import double
from tests.harness import cli

SOURCE = KERNELS / "torch_double.py"


class Double(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return double(x)

    @staticmethod
    def backward(_, gradient):
        return double(gradient.contiguous())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_view_of_a_tensor(dtype):
    with tessera.target(GPU):
        x = torch.arange(1000).cuda().to("cuda:0", dtype)[4::2]
        torch.testing.assert_close(double(x), 2 * x)
        torch.testing.assert_close(tessera.simulate(double, x), 2 * x)
        assert tessera.verify(double, x)["scope"]["inputs"] == "all"


def test_a_kernel_in_the_backward_pass():
    with tessera.target(GPU):
        x = torch.ones(300, device="cuda", requires_grad=True)
        Double.apply(x).sum().backward()
        assert x.grad.tolist() == [2] * 300


def test_torch_sees_an_h100_only_within_the_target():
    with tessera.target(GPU):
        assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
        assert torch.cuda.get_device_properties(0).multi_processor_count == 132
    assert not torch.ones(1).is_cuda and not torch.cuda.is_available()


def test_the_command_proves_a_file():
    whole = cli.report_of(SOURCE, target=GPU)
    assert whole["verdict"] == "ok" and not whole["warnings"]
    assert cli.report_of(SOURCE, "-D", "step=64", target=GPU)["verdict"] == "race"


def test_an_empty_tensor_starts_unwritten():
    (warning,) = cli.report_of(SOURCE, "-D", "blocks=2", target=GPU)["warnings"]
    assert "part of the output y" in warning["text"]


def test_the_command_runs_a_file(tmp_path):
    x = np.linspace(-1, 1, 300, dtype=np.float32)
    np.testing.assert_array_equal(cli.run(SOURCE, tmp_path, inputs=[x], target=GPU)[0], 2 * x)


def test_the_plugin_runs_what_skips_without_a_gpu(tmp_path):
    printed = exported.run_pytest(
        tmp_path,
        """
import pytest, torch
from tests.gpu_python.kernels.torch_double import double

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

@pytest.mark.parametrize("step", [128, 64])
def test_double(step):
    x = torch.randn(300, device="cuda")
    torch.testing.assert_close(double(x, step), 2 * x)
""",
    )
    assert "1 failed, 1 passed" in printed and "race on y" in printed, printed
