"""Prints, for each TOML or JSON file, whether a JSON Schema accepts it.

usage: validate.py SCHEMA FILE...
"""

import json
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator


def main(schema_file: Path, *files: Path) -> None:
    schema = json.loads(schema_file.read_bytes())
    Draft7Validator.check_schema(schema)
    for file in files:
        text = file.read_text(encoding="utf-8")
        spec = json.loads(text) if file.suffix == ".json" else tomllib.loads(text)
        print("accepted" if Draft7Validator(schema).is_valid(spec) else "refused")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
