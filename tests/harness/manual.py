"""Follows a page of the manual as its reader would."""

import re
import subprocess


def _run_console(text, folder, env):
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env, capture_output=True, text=True, timeout=1800
        )
        printed = done.stdout + done.stderr
        assert all(line in printed for line in shown.splitlines()), f"{command}\n{printed}"
        assert (done.returncode != 0) == ("error:" in shown), f"{command}\n{printed}"


def _apply_diff(text, folder):
    header, *lines = text.splitlines(keepends=True)
    path = folder / header.split()[1]
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def follow(page, folder, env):
    """Writes each block that opens with a file's name, applies each diff, and runs each command.

    A command must print every line that the page shows, and fail exactly if that is an error.
    """
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    assert any(language == "console" for language, _ in blocks)
    for language, text in blocks:
        if language == "console":
            _run_console(text, folder, env)
        elif language == "diff":
            _apply_diff(text, folder)
        else:
            (folder / re.match(r"(?:#|//) (\S+)\n", text)[1]).write_text(text)
