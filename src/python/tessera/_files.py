"""Whose a Python file is, and what an export calls the files that it was made from.

In what ships a file is named as it is imported, `kernels/ring.py`, so the code and its hash are the
same from any folder. Reports may use a longer name, from a folder that the caller gives.
Two of the user's files never share a name: both get more folders until they differ.
"""

import hashlib
import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tessera._jax.folders import is_internal_file

MAIN = "<main>"  # stands for the exported file among the hashes of the sources
_INSTALLED = r"^.*/(?:site|dist)-packages/"
_PYTHONS = os.path.join(sysconfig.get_path("stdlib"), "")
OURS = os.path.join(os.path.dirname(__file__), "")  # this package's folder


def is_users(path: str) -> bool:
    """Whether a file is neither Python's, nor ours, nor of an installed package."""
    return not path.startswith((_PYTHONS, OURS, "<")) and not re.match(_INSTALLED, path)


def is_pythons(path: str) -> bool:
    """Whether a file is of the standard library."""
    return path.startswith(_PYTHONS) and not re.match(_INSTALLED, path)


def is_kernels(path: str) -> bool:
    """Whether a file may hold a kernel: it is the user's, or installed and not JAX's internals."""
    is_installed = re.match(_INSTALLED, path) is not None and not path.startswith(OURS)
    return not is_internal_file(path) and (is_installed or is_users(path))


def loaded_modules() -> dict[str, str]:
    """From the path of each to its name."""
    modules = list(sys.modules.items())
    paths = ((getattr(module, "__dict__", {}).get("__file__"), name) for name, module in modules)
    return {path: name for path, name in paths if isinstance(path, str) and path.endswith(".py")}


def _tail(path: str, depth: int) -> str:
    return "/".join(path.split("/")[-depth:])


def _as_imported(path: str, module: str) -> str:
    stem = module.replace(".", "/")
    tails = (f"{stem}.py", f"{stem}/__init__.py")
    return next((tail for tail in tails if path.endswith(f"/{tail}")), os.path.basename(path))


def _below(path: str, folder: str) -> str | None:
    whole, prefix = os.path.abspath(path), os.path.join(os.path.abspath(folder), "")
    return whole.removeprefix(prefix) if whole.startswith(prefix) else None


def _shared(names: dict[str, str]) -> list[str]:
    """The paths whose name another file has too."""
    files = defaultdict(set)
    for path, name in names.items():
        files[name].add(os.path.realpath(path))
    return [path for path, name in names.items() if len(files[name]) > 1]


def _tell_apart(names: dict[str, str], home: str | None) -> dict[str, str]:
    """Adds folders to names that are shared. Those above `home` would differ between checkouts."""
    while True:
        longer = dict(names)
        for path in _shared(names):
            inside = _below(path, home) if home is not None else None
            depth = (inside.count("/") if inside else names[path].count("/") + 1) + 1
            longer[path] = max(names[path], _tail(path, depth), key=len)
        if longer == names:
            return names
        names = longer


class Names:
    """The names of the traced files and of every loaded module.

    `main` is the file that is exported, if there is one. Reports name a file from the outermost of
    `bases` that holds it.
    """

    def __init__(self, traced: Iterable[str], main: str | None, bases: Sequence[str]) -> None:
        self._main = main
        modules = loaded_modules()
        self._traced = set(traced)
        self._paths = sorted({*self._traced, *modules})
        users = [path for path in self._paths if is_users(path)]
        imported = {path: _as_imported(path, modules.get(path, "")) for path in users}
        self._shipped = _tell_apart(imported, main and os.path.dirname(main))
        reported = {
            path: max((_below(path, base) or "" for base in bases), key=len, default="") or name
            for path, name in self._shipped.items()
        }
        if _shared(reported):
            reported = self._shipped
        self._renamed = {
            name: reported[path] for path, name in self._shipped.items() if name != reported[path]
        }

    def prefixes(self) -> str:
        """A pattern for what JAX is to cut from a path, to leave its name in what ships."""
        known = (
            f"^{re.escape(path.removesuffix(name))}(?={re.escape(name)}$)"
            for path, name in self._shipped.items()
        )
        return "|".join([*known, _INSTALLED, "^/.*/"])

    def shipped(self, path: str) -> str:
        return self._shipped.get(path) or re.sub(f"{_INSTALLED}|^/.*/", "", path)

    def reported(self, shipped: str) -> str:
        return self._renamed.get(shipped, shipped)

    def in_reports(self, path: str) -> str:
        """Takes a whole path, or a name in what ships."""
        return self.reported(self.shipped(path) if os.path.isabs(path) else path)

    def rename_locations(self, module: bytes) -> bytes:
        """MLIR text with the names for reports."""
        renamed = {location(old): location(new) for old, new in self._renamed.items()}
        if not renamed:
            return module
        return re.sub(b"|".join(map(re.escape, renamed)), lambda found: renamed[found[0]], module)

    def quotable(self) -> dict[str, str]:
        """From a name in reports to the path, for all but JAX's internals."""
        paths = (
            path for path in self._paths if not is_internal_file(path) and path.endswith(".py")
        )
        # Where a name is shared, the user's own file comes last and stands.
        return {self.reported(self.shipped(path)): path for path in sorted(paths, key=is_users)}

    def hashes(self) -> dict[str, str]:
        """Of the user's modules, and of installed ones that hold a part of the program."""
        paths = sorted({*self._shipped, *filter(is_kernels, self._traced)})
        files = {self.shipped(path): path for path in paths if path != self._main}
        files[MAIN] = self._main or ""
        return {name: file_hash(path) for name, path in files.items() if os.path.isfile(path)}


def location(name: str) -> bytes:
    """How MLIR's text starts a location in this file."""
    escaped = re.sub(
        rb"[^ !#-~]", lambda byte: b"\\%02X" % byte[0][0], os.fsencode(name).replace(b"\\", b"\\\\")
    )
    return b'"' + escaped + b'":'


def file_hash(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()
