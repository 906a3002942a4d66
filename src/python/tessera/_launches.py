"""What both front ends for GPUs write of a launch. docs/ptx.md has the format."""

import re
from collections.abc import Callable, Iterable

from tessera._json import Json

_FILE = re.compile(
    r'^(\s*\.file\s+\d+\s+)"((?:[^"\\]|\\.)*)"(?:\s+"((?:[^"\\]|\\.)*)")?.*$', re.MULTILINE
)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|.)")

# By CUtensorMapDataType. The flushing and tf32 types after these are not modelled.
MAP_DTYPES = ("u8", "u16", "u32", "i32", "u64", "i64", "f16", "f32", "f64", "bf16")
MAP_SWIZZLES = (0, 32, 64, 128)  # by CUtensorMapSwizzle


def dtype_name(numpy_name: str) -> str:
    """Tessera's own: f8e5m2 for float8_e5m2."""
    return re.sub(r"^(u)int|^(i)nt|(f)loat|_", r"\1\2\3", numpy_name)


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that came before."""
    given: list[str] = []
    for name in names:
        candidates = (f"{name}_{n}" if n > 1 else name for n in range(1, len(given) + 2))
        given.append(next(each for each in candidates if each not in given))
    return given


def _unquoted(text: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8) & 0xFF]) if escape[1].isdigit() else escape[1]

    return _ESCAPE.sub(byte, text.encode()).decode(errors="replace")


def _path(directive: re.Match[str]) -> str:
    return "/".join(_unquoted(part) for part in directive.groups()[1:] if part)


def files_in(ptx: str) -> list[str]:
    return list(map(_path, _FILE.finditer(ptx)))


def with_files_renamed(ptx: str, rename: Callable[[str], str]) -> str:
    """The PTX with other names in its `.file` directives, and without their times and sizes."""

    def directive(found: re.Match[str]) -> str:
        return found[1] + '"' + re.sub(r'["\\]', r"\\\g<0>", rename(_path(found))) + '"'

    return _FILE.sub(directive, ptx)


def shared_parts(parts: Iterable[tuple[str, int, int]]) -> list[Json]:
    """From names, offsets and sizes. Those that use the same bytes in turn become one part."""
    merged: list[tuple[list[str], int, int]] = []
    for name, start, size in sorted(set(parts), key=lambda part: (*part[1:], part[0])):
        if merged and start < merged[-1][2]:
            names, first, end = merged.pop()
            merged.append(([*names, name], first, max(end, start + size)))
        elif size:
            merged.append(([name], start, start + size))
    names = distinct("|".join(dict.fromkeys(names)) for names, _, _ in merged)
    return [
        {"name": name, "offset": start, "bytes": end - start}
        for name, (_, start, end) in zip(names, merged, strict=True)
    ]
