"""Takes an exported program apart, and puts it together again."""

import json
import struct


def split(exported):
    data = exported.read_bytes()
    (size,) = struct.unpack("<Q", data[16:24])
    return json.loads(data[24 : 24 + size]), data[24 + size :]


def join(path, header, blobs, version=1):
    text = json.dumps(header).encode()
    path.write_bytes(b"TESSERAX" + struct.pack("<QQ", version, len(text)) + text + blobs)
    return path
