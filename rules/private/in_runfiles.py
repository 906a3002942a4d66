"""in_runfiles.py LINKS WORKSPACE IMPORTS COMMAND...: runs an action's command among runfiles.

LINKS is a file with two lines for each link: its place, as seen from the main repository's folder
WORKSPACE, and the file's path in the action. IMPORTS lists such places for PYTHONPATH, with colons.
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path


def _repository(place: str) -> str:
    """`../NAME`, or nothing for a place in the main repository."""
    return "/".join(place.split("/")[:2]) if place.startswith("../") else ""


def _by_whole_repositories(targets: dict[str, str]) -> dict[str, str]:
    """One link serves another repository whose files share a folder, as a pip package's do."""
    folders: dict[str, set[str | None]] = defaultdict(set)
    for place, target in targets.items():
        repository = _repository(place)
        rest = place.removeprefix(repository)
        is_mirrored = repository and rest and target.endswith(rest)
        folders[repository].add(target.removesuffix(rest) if is_mirrored else None)
    whole = {name: only for name, (only, *more) in folders.items() if only and not more}
    return whole | {
        place: path for place, path in targets.items() if _repository(place) not in whole
    }


def _link_runfiles(home: Path, lines: list[str]) -> None:
    targets = _by_whole_repositories(dict(zip(lines[::2], lines[1::2], strict=True)))
    for place, target in targets.items():
        link = Path(os.path.normpath(home / place))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.abspath(target))


def _link_the_rest(folder: Path, original: Path) -> None:
    """Lets the action's own paths, of tools and outputs, hold in the new working folder too."""
    for entry in original.iterdir():
        link = folder / entry.name
        if not os.path.lexists(link):
            link.symlink_to(entry)
        elif not link.is_symlink() and entry.is_dir():
            _link_the_rest(link, entry)


def main(links: str, workspace: str, imports: str, *command: str) -> int:
    with tempfile.TemporaryDirectory(suffix=".runfiles") as tree:
        # The real path, since that is what the command takes its working folder to be.
        home = Path(tree, workspace).resolve()
        home.mkdir()
        _link_runfiles(home, Path(links).read_text(encoding="utf-8").splitlines())
        _link_the_rest(home, Path.cwd())
        folders = [os.path.normpath(home / folder) for folder in imports.split(":")]
        settings = {"RUNFILES_DIR": str(home.parent), "PYTHONPATH": ":".join(folders)}
        status = subprocess.call(command, cwd=home, env=os.environ | settings)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
