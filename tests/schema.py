"""Checks reports against the published schema."""

import json

import jsonschema

from harness import ROOT, pyhang


def closed(schema):
    """Users must allow for new keys. We must not add one without describing it."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    closing = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | closing


SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(closed(SCHEMA))


def check_saved(found):
    """The report fits the schema, and reading it back loses nothing."""
    VALIDATOR.validate(found)
    assert json.loads(pyhang("report", "-", "--json", input=json.dumps(found)).stdout) == found
    return found
