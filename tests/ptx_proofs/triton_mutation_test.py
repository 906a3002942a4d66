"""Mutants of a Triton matmul and of a Gluon one; see mutants.py."""

import pytest

from tests.ptx_proofs import mutants


@pytest.mark.parametrize("case", ["matmul", "gluon_matmul"])
def test_every_mutant_is_reported_or_harmless(tmp_path, case):
    mutants.check("tests/gpu_python/kernels/triton_kernels.py", tmp_path, "-D", f"case={case}")
