"""The pytest plugin: `pytest --tessera=TARGET`. docs/pytest.md is its manual.

    __init__   the flags, and starting a run
    watcher    failing each test for the verdicts that fell in it
    summary    the closing table, and the JSON report

pytest loads this file wherever Tessera is installed. So it is a package apart from `tessera`, and
imports that, and JAX, only if `--tessera` is given.
"""

import argparse
import os
from typing import Any

import pytest

_MARKER = (
    "tessera(findings=..., **options): under --tessera, the options of tessera.verify for this test"
)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive whole number, not {text!r}")
    return int(text)


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)


def _switch(text: str) -> dict[str, Any]:
    return {"action": "store_true", "default": None, "help": text}


# `--tessera-X` for each option `--X` of `tessera verify`.
_VERIFY_FLAGS: dict[str, dict[str, Any]] = {
    "launches": {
        "type": _positive,
        "metavar": "N",
        "help": "prove N runs in a row of each program",
    },
    "dma-order": {"choices": ["any", "route"], "help": "the order in which remote DMAs finish"},
    "engine": {"choices": ["auto", "reduced", "full"], "help": "which search SPIN runs"},
    "waivers": {"metavar": "FILE", "help": "findings that are accepted"},
    "strict": _switch("a warning makes a verdict inconclusive"),
    "allow-equal-writes": _switch("accept racing writes that are shown to be equal"),
    "show-unreached": _switch("list each branch that no input reached"),
    "max-steps": {"type": _positive, "metavar": "N", "help": "the step budget of each proof"},
    "max-memory": {"metavar": "SIZE", "help": "the memory budget of each proof, such as 2G"},
    "max-orders": {"type": _positive, "metavar": "N", "help": "the most orders of launches"},
    "max-courses": {"type": _positive, "metavar": "N", "help": "the most courses of the host"},
    "no-shortcut": _switch("have SPIN search even the orderings that are plainly forced"),
    "max-conflicts": {"type": _whole, "metavar": "N", "help": "the budget for all valid inputs"},
    "samples": {"type": _whole, "metavar": "N", "help": "valid inputs to draw, failing a proof"},
    "seed": {"type": _whole, "metavar": "N", "help": "the seed of those draws"},
    "counterexample": {"metavar": "DIR", "help": "save the valid inputs that fail"},
    "html": {"metavar": "DIR", "help": "write a timeline for each finding"},
    "in-set": {
        "action": "append",
        "metavar": "A.npy,B.npy",
        "help": "one more set of inputs, for each computation that takes such arrays",
    },
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tessera", "simulating and proving TPU and GPU kernels with neither")
    group.addoption(
        "--tessera",
        metavar="TARGET",
        help="the chip that JAX and Triton see, such as tpu_v5e or gpu_h100",
    )
    group.addoption(
        "--tessera-devices", type=_positive, metavar="N", help="how many devices it has"
    )
    group.addoption(
        "--tessera-findings",
        choices=["fail", "warn"],
        default="fail",
        help="whether a verdict other than ok fails its test (the default), or is only listed",
    )
    group.addoption("--tessera-report", metavar="FILE", help="write every verdict as JSON")
    for name, details in _VERIFY_FLAGS.items():
        group.addoption(f"--tessera-{name}", **details)


def _start(config: pytest.Config, flags: argparse.Namespace) -> None:
    if not flags.tessera or config.pluginmanager.has_plugin("tessera-watcher"):
        return
    # Without these an installed libtpu would look for a chip, and ask a cloud's metadata server.
    os.environ.update(JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1")
    from pytest_tessera.watcher import Watcher  # noqa: PLC0415

    names = [name.replace("-", "_") for name in _VERIFY_FLAGS]
    options = {name: vars(flags)[f"tessera_{name}"] for name in names}
    config.pluginmanager.register(Watcher(config, flags, options), "tessera-watcher")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may ask for the chip as it loads."""
    _start(early_config, early_config.known_args_namespace)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """A plugin that a conftest.py names is loaded too late for the hook above."""
    config.addinivalue_line("markers", _MARKER)
    _start(config, config.option)
