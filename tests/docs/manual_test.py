"""The manual's links, and its Pallas samples. Others are built beside the code they describe."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.harness import cli, manual

PAGES = [Path("README.md"), Path("CONTRIBUTING.md"), *sorted(Path("docs").glob("*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_between_pages(page):
    for path, anchor in re.findall(r"\]\(([^)#]*\.md|(?=#))#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


@pytest.mark.parametrize("page", ["pallas.md", "pytest.md", "valid-inputs.md"])
def test_following_a_page(page, tmp_path):
    tools = [Path(os.environ["TESSERA"]).parent, Path(sys.executable).parent]
    path = os.pathsep.join([*map(str, tools), os.environ["PATH"]])
    manual.follow(Path("docs", page), tmp_path, {**os.environ, "PATH": path})


def test_the_readme_quotes_the_real_report():
    quoted = re.search(r"//examples:race\n(.*?)```", Path("README.md").read_text(), re.S)[1]
    report = cli.verify("examples/race.tes")["text"]
    assert all(line in report for line in quoted.splitlines()), report


def test_the_ops_that_are_shown_as_examples_stand_so_in_the_code():
    quotes = re.findall(r"^// (src/\S+)\n(.+)", Path("docs/extending.md").read_text(), re.M)
    assert len(quotes) == 4
    for path, line in quotes:
        assert line in Path(path).read_text().splitlines(), (path, line)


def test_every_option_is_in_the_manual():
    page = Path("docs/command-line.md").read_text() + Path("docs/cost.md").read_text()
    for command in ("compile", "verify", "run", "promela", "export", "cost", "tune"):
        for option in re.findall(r"^  (-\S+)", cli.tessera(command, "--help").stdout, re.M):
            assert option in page, (command, option)
