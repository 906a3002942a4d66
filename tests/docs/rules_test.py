"""docs/rules.md and the rules say the same of every attribute: its name, default and meaning."""

import os
from pathlib import Path

import pytest

from tests.docs import reference

UPDATE = "TESSERA_UPDATE_DOCS=1 ./bazelw run //tests/docs:rules_test"
PAGE = Path("docs/rules.md")
DECLARED = reference.tables(reference.parse(Path("tests/docs/defs.textproto").read_text()))


@pytest.fixture(scope="module")
def written():
    """The page's tables, after it is brought up to date if that was asked for."""
    if os.environ.get("TESSERA_UPDATE_DOCS"):
        source = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], PAGE)
        source.write_text(reference.with_tables(source.read_text(), DECLARED))
    return reference.tables_in(PAGE.read_text())


def test_the_page_has_a_section_for_each_public_symbol_and_no_other(written):
    assert "tessera_kernel" in DECLARED
    assert sorted(written) == sorted(DECLARED)


@pytest.mark.parametrize("symbol", DECLARED)
def test_each_table_is_what_the_rules_declare(written, symbol):
    rows = written[symbol].splitlines()
    assert rows == DECLARED[symbol].splitlines(), f"edit the .bzl, then: {UPDATE}"
