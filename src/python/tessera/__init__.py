"""Tessera from Python: check and simulate Pallas and Triton kernels, and steer the verifier.

Only the names in `__all__` are public. docs/pallas.md and docs/gpu-python.md are their manual.

The package is in layers, and a module imports only from its own folder and from lower lines:

    __main__, _worker, _api   the ways in: the command line's exporter and worker, a test's calls
    _libtpu                   one more: the real TPU compiler, for the command line's `cost`
    _pallas, _recorded        what those do through JAX, and through Triton
    _stand_in/                running kernels in a chip's place
    _proofs                   `verify` and `run` on an exported program
    _command                  starting the command, and serving its host ops
    _export/, _host/          from a function to an exported program; the ops between its kernels
    _triton/                  all that is private to Triton; from its launches to such a program
    _requires                 a precondition as a Python function; of the same layer as the next
    _target/, _controls       JAX passing for a chip; what the verifier sees in place of the kernel
    _files, _stablehlo        the names of source files; reading and cutting up StableHLO
    _jax/                     all that is private to JAX, and the versions that are supported
    _container, _launches     the file of an exported program; the description of a GPU's launch
    _installation             where the command is
    _chip, _errors, _json, _options

Importing the package imports JAX and Pallas if they are there, and starts noting who asks JAX for
its chip. It makes no devices, and changes no answer.
"""

import contextlib

from tessera import _errors, _installation
from tessera._api import simulate, target, verify
from tessera._errors import InconclusiveError, TesseraError, VerificationError
from tessera._proofs import Proof

__all__ = [
    "InconclusiveError",
    "Proof",
    "TesseraError",
    "VerificationError",
    "assume",
    "assume_unwritten",
    "define_model",
    "pretend",
    "simulate",
    "skip",
    "target",
    "verify",
]

if _installation.HAS_JAX:
    from tessera import _target
    from tessera._controls import assume, assume_unwritten, define_model, pretend, skip

    # A kernel that imports this for its controls must still load in production, on whatever JAX is
    # there. `target`, `verify` and `simulate` call `watch` again, and they raise.
    with contextlib.suppress(_errors.UnsupportedJaxError):
        _target.watch()
