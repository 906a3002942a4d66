"""The bundle's script for cuDNN, with PyTorch on the CPU."""

import pytest
from torch.nn.attention import SDPBackend

from tests.hardware.cudnn_attention import seconds_for_a_launch


def test_times_the_backend_that_is_asked_for():
    assert seconds_for_a_launch([2, 64, 32], True, "cpu", SDPBackend.MATH) > 0


def test_takes_no_other_for_cudnn():
    with pytest.raises(RuntimeError):
        seconds_for_a_launch([2, 64, 32], True, "cpu", SDPBackend.CUDNN_ATTENTION)
