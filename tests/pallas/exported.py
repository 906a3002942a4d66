"""Exports a program, takes it apart, and puts it together again."""

import json
import struct

import tessera
from tessera import _command, _pallas


def export(folder, fn, *args, target="tpu_v5e"):
    path = folder / "program.tsx"
    _pallas.export_to(str(path), (fn, args), _command.find_chip(target))
    return path


def verdict(fn, *args, target="tpu_v5e", **options):
    try:
        return tessera.verify(fn, *args, target=target, **options)["verdict"]
    except tessera.VerificationError as error:
        return error.report["verdict"]
    except tessera.InconclusiveError:
        return "inconclusive"


def split(exported):
    data = exported.read_bytes()
    (size,) = struct.unpack("<Q", data[16:24])
    return json.loads(data[24 : 24 + size]), data[24 + size :]


def join(path, header, blobs, version=1):
    text = json.dumps(header).encode()
    path.write_bytes(b"TESSERAX" + struct.pack("<QQ", version, len(text)) + text + blobs)
    return path
