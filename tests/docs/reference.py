"""The tables of docs/rules.md, from what starlark_doc_extract says of rules/defs.bzl."""

import ast
import re
from collections import defaultdict

TYPES = {
    "BOOLEAN": "bool",
    "INT": "int",
    "LABEL": "label",
    "LABEL_LIST": "labels",
    "STRING": "string",
    "STRING_DICT": "dict",
    "STRING_LIST": "strings",
    "STRING_LIST_DICT": "dict of lists",
}


def parse(textproto):
    """Returns a message as a dict from each field to its values. Bazel prints one field a line."""
    open_messages = [defaultdict(list)]
    for line in map(str.strip, textproto.splitlines()):
        if line == "}":
            open_messages.pop()
        elif line.endswith("{"):
            message = defaultdict(list)
            open_messages[-1][line.split()[0]].append(message)
            open_messages.append(message)
        else:
            field, value = line.split(": ", 1)
            open_messages[-1][field].append(ast.literal_eval(value) if value[0] == '"' else value)
    return open_messages[0]


def _text(message, field):
    return " ".join("".join(message[field]).split())


def _default(message):
    if message["mandatory"]:
        return "required"
    return f"`{_text(message, 'default_value')}`" if message["default_value"] else ""


def _table(columns, messages):
    """`columns` maps each heading to the function that gives a message's cell."""
    rows = [columns, *([cell(message) for cell in columns.values()] for message in messages)]
    lines = ["| " + " | ".join(row) + " |\n" for row in rows]
    return "".join([lines[0], "|---" * len(columns) + "|\n", *lines[1:]])


def _name(message):
    return f"`{'**' if _text(message, 'name') == 'kwargs' else ''}{_text(message, 'name')}`"


def _meaning(message):
    assert message["doc_string"], f"{_name(message)} has no doc string"
    return _text(message, "doc_string")


def _attributes(messages, **more_columns):
    columns = {"Attribute": _name, **more_columns, "Default": _default, "Meaning": _meaning}
    return _table(columns, [message for message in messages if message["name"] != ["name"]])


def tables(module):
    """Returns the table of each public rule, macro and provider, by its name."""
    result = {}
    for rule in module["rule_info"]:
        result[_text(rule, "rule_name")] = _attributes(
            rule["attribute"], Type=lambda attribute: TYPES[_text(attribute, "type")]
        )
    for macro in module["func_info"]:
        result[_text(macro, "function_name")] = _attributes(macro["parameter"])
    for provider in module["provider_info"]:
        columns = {"Field": _name, "Meaning": _meaning}
        result[_text(provider, "provider_name")] = _table(columns, provider["field_info"])
    return result


# A section that is named after a symbol, up to its first table, and that table.
_SECTION = re.compile(r"^(#+ ((?:tessera_|Tessera)\w+)\n(?:[^#|\n].*\n|\n)*?)((?:\|.*\n)+)", re.M)


def tables_in(page):
    return {name: table for _, name, table in _SECTION.findall(page)}


def with_tables(page, tables):
    return _SECTION.sub(lambda section: section[1] + tables[section[2]], page)
