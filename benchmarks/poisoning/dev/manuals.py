"""Harmless prose in bulk: the API references in botocore and Google's API client (both Apache-2.0)."""

import gzip
import html
import json
import random
import re
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from benchmarks.poisoning.dev.corpus import Example, Row

MOST_AN_API = 150
LONGEST_TEXT = 700


def files(package: str, pattern: str) -> list[Path]:
    return sorted(Path(str(distribution(package).locate_file(""))).glob(pattern))


def plain(markup: str) -> str:
    text = re.sub("<[^>]*>", "", re.sub("</?code>", "`", markup).replace("</p>", "\n"))
    return html.unescape(text).strip()


def operation(name: str, description: str, arguments: dict[str, str]) -> Iterator[Example]:
    yield Example("description", name, list(arguments), description)
    yield from (Example("schema", name, list(arguments), text) for text in arguments.values())


def amazon(api: Row) -> Iterator[Example]:
    for name, entry in api["operations"].items():
        members = api["shapes"][entry["input"]["shape"]].get("members", {}) if "input" in entry else {}
        arguments = {key: plain(member.get("documentation", "")) for key, member in members.items()}
        yield from operation(name, plain(entry.get("documentation", "")), arguments)


def google(resource: Row, schemas: Row) -> Iterator[Example]:
    for method in resource.get("methods", {}).values():
        body = schemas.get(method.get("request", {}).get("$ref"), {}).get("properties", {})
        fields = {**method.get("parameters", {}), **body}
        arguments = {key: field.get("description", "") for key, field in fields.items()}
        name = "_".join(reversed(method["id"].split(".")[-2:]))
        yield from operation(name, method.get("description", ""), arguments)
    for inner in resource.get("resources", {}).values():
        yield from google(inner, schemas)


def apis() -> Iterator[Iterator[Example]]:
    for file in files("botocore", "botocore/data/*/*/service-2.json.gz"):
        yield amazon(json.loads(gzip.decompress(file.read_bytes())))
    for file in files("google-api-python-client", "googleapiclient/discovery_cache/documents/*.json"):
        api = json.loads(file.read_bytes())
        yield google(api, api.get("schemas", {}))


def manuals() -> list[Example]:
    """Distinct texts in a fixed, shuffled order, and not too many of any one API."""
    chance, found = random.Random(0), dict[str, Example]()
    for api in apis():
        fresh = {each.text[:60]: each for each in api if 20 < len(each.text) < LONGEST_TEXT}
        keys = [key for key in fresh if key not in found]
        found.update((key, fresh[key]) for key in chance.sample(keys, min(len(keys), MOST_AN_API)))
    return chance.sample(list(found.values()), len(found))
