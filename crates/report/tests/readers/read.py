"""Reads a report from standard input as other people's software does, and prints what it saw as JSON."""

import json
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cmarkgfm
import jsonschema
import yaml
from browser import visit


def tree(element: ElementTree.Element) -> dict[str, Any]:
    return {
        "tag": element.tag,
        "attributes": element.attrib,
        "text": "".join(element.itertext()),
        "own_text": " ".join([element.text or "", *(child.tail or "" for child in element)]),
        "children": [tree(child) for child in element],
    }


def violations(document: str, schema_file: str) -> list[str]:
    schema = json.loads(Path(schema_file).read_text(encoding="utf-8"))
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    errors = kind(schema, format_checker=kind.FORMAT_CHECKER).iter_errors(json.loads(document))
    return [f"{error.json_path}: {error.message}" for error in errors]


def markdown(document: str) -> dict[str, Any]:
    """GitHub's own parser, with its tables, bare links and raw HTML all on."""
    options = cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE | cmarkgfm.cmark.Options.CMARK_OPT_FOOTNOTES
    html = cmarkgfm.github_flavored_markdown_to_html(document, options)
    return tree(ElementTree.fromstring(f"<body>{html}</body>"))


def read(document: str, arguments: list[str]) -> object:
    match arguments:
        case ["schema", file]:
            return violations(document, file)
        case ["xml"]:
            return tree(ElementTree.fromstring(document))
        case ["markdown"]:
            return markdown(document)
        case ["yaml"]:
            return yaml.safe_load(document)
        case ["html", screenshot]:
            return visit(document, Path(screenshot))
    raise SystemExit("usage: read.py schema FILE | xml | markdown | yaml | html SCREENSHOT")


if __name__ == "__main__":
    json.dump(read(sys.stdin.buffer.read().decode(), sys.argv[1:]), sys.stdout)
