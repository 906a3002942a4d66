"""Takes a kernel, a chip and parameters through the command line, and what ships apart."""

import base64
import json
import re

import ml_dtypes

from tests.harness import cli


def _defines(params):
    return [f"-D{name}={value}" for name, value in (params or {}).items()]


def try_compile(directory, source, target, params=None):
    flags = ["--target", target, "-o", directory, *_defines(params)]
    return cli.tessera("compile", source, *flags, status=None)


def compile_to(directory, source, target, params=None):
    """The StableHLO's path."""
    result = try_compile(directory, source, target, params)
    assert result.returncode == 0, result.stderr
    (mosaic,) = directory.glob("*.mosaic.mlir")
    return directory / mosaic.name.replace(".mosaic", "")


def verify(directory, source, target, params=None, inputs=()):
    return cli.verify(source, *_defines(params), *cli.input_flags(directory, inputs), target=target)


def simulate(directory, source, target, params=None, inputs=()):
    outputs = cli.run(source, directory, *_defines(params), inputs=inputs, target=target)
    return [out.view(ml_dtypes.bfloat16) if out.dtype.kind == "V" else out for out in outputs]


def configs(stablehlo):
    found = re.findall(r'@tpu_custom_call\(.*?backend_config = "([^"]*)"', stablehlo)
    return [
        json.loads(re.sub(r"\\([0-9A-F]{2})", lambda m: chr(int(m[1], 16)), text)) for text in found
    ]


def bodies(stablehlo):
    return [base64.b64decode(c["custom_call_config"]["body"]) for c in configs(stablehlo)]


def write(directory, text):
    path = directory / "kernel.tes"
    path.write_text(text)
    return path
