"""pack.py STRIP OUT [NAME FILE]...: writes the wheel OUT, with each FILE under its NAME.

OUT's own name gives the distribution, the version and the tag. A NAME under dist-info/ goes in the
wheel's folder of metadata, where METADATA is completed with what the names say. No time, owner or
mode of an input reaches the wheel.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

EARLIEST_ZIP_TIME = "315532800"  # 1980


def place(source: Path, destination: Path, strip: str) -> None:
    content = source.read_bytes()
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.write_bytes(content)
    is_linked = content.startswith(b"\x7fELF") and destination.suffix != ".o"
    if is_linked:
        subprocess.run([strip, "--strip-all", destination], check=True)
    destination.chmod(0o755 if is_linked or content.startswith(b"#!") else 0o644)


def describe(info: Path, distribution: str, version: str, tag: str) -> None:
    licenses = info / "licenses"
    files = sorted(
        str(path.relative_to(licenses)) for path in licenses.rglob("*") if path.is_file()
    )
    fields = ["Metadata-Version: 2.4", f"Name: {distribution}", f"Version: {version}"]
    fields += [f"License-File: {file}" for file in files]
    (info / "METADATA").write_text("\n".join([*fields, (info / "METADATA").read_text()]))
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: {distribution}\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    (info / "WHEEL").chmod(0o644)


def main(strip: str, out: str, *entries: str) -> None:
    distribution, version, tag = Path(out).stem.split("-", 2)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name, file in zip(entries[::2], entries[1::2], strict=True):
            prefix = f"{distribution}-{version}." if name.startswith("dist-info/") else ""
            place(Path(file), root / (prefix + name), strip)
        describe(root / f"{distribution}-{version}.dist-info", distribution, version, tag)
        subprocess.run(
            [sys.executable, "-IBm", "wheel", "pack", "--dest-dir", Path(out).parent, root],
            env={**os.environ, "SOURCE_DATE_EPOCH": EARLIEST_ZIP_TIME},
            stdout=subprocess.DEVNULL,
            check=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
