"""Arguments for openapi_requests.py, made from a document's own schemas and with no help from Flow."""

import json
import math
import random
import re
from typing import Any
from urllib.parse import unquote

from openapi_schema_validator import OAS30WriteValidator, OAS31Validator, oas30_format_checker, oas31_format_checker

# Stands for the flow's file.
FILE = "<the file>"
FORMATS = {
    "date-time": "2026-03-01T09:30:00Z",
    "date": "2026-03-01",
    "time": "09:30:00Z",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "email": "ada@example.com",
    "uri": "https://example.com/a?b=c",
    "url": "https://example.com/a?b=c",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "byte": "Pz8/Pg==",
}
KNOWN_FORMATS = {"int32", "int64", "float", "double", "binary", "byte", "date", "date-time", "uuid", "email", "ipv4"}
# openapi-core is given a decoded path, in which it misreads `/` and `?`.
AWKWARD = {"path": "a b&c=é#%", "header": "a b&c=d"}
PLAIN = ("abc", "a", "123", "ABC", "abc-123", "123456789012", "0123456789abcdef01234567", FORMATS["uuid"])
ATTEMPTS = 12


class NoValue(Exception):
    pass


def target(document: Any, reference: str) -> tuple[list[str], Any]:
    if not reference.startswith("#/"):
        raise NoValue(f"a reference to {reference}")
    steps = [unquote(step).replace("~1", "/").replace("~0", "~") for step in reference[2:].split("/")]
    try:
        for step in steps:
            document = document[int(step) if isinstance(document, list) else step]
    except (LookupError, TypeError, ValueError) as error:
        raise NoValue(f"nothing at {reference}") from error
    return steps, document


def resolve(document: Any, part: Any) -> Any:
    for _ in range(50):
        if not isinstance(part, dict) or "$ref" not in part:
            return part
        part = target(document, part["$ref"])[1]
    raise NoValue("a circle of references")


def with_references(small: Any, document: Any) -> Any:
    """Adds the parts of `document` that `small` refers to, as schemas among its components."""
    names: dict[str, str] = {}
    pending: list[str] = []

    def copy(part: Any) -> Any:
        if isinstance(part, list):
            return [copy(item) for item in part]
        if not isinstance(part, dict):
            return part
        copied = {key: copy(item) for key, item in part.items() if key != "examples" and not key.startswith("x-ms-")}
        # OpenAPI says to ignore an unknown format, where openapi-core refuses every value of it.
        if isinstance(part.get("format"), str) and part["format"] not in KNOWN_FORMATS:
            del copied["format"]
        if isinstance(reference := part.get("$ref"), str):
            if reference not in names:
                last = target(document, reference)[0][-1]
                names[reference] = last if reference == f"#/components/schemas/{last}" else f"Part{len(names)}"
                pending.append(reference)
            copied["$ref"] = f"#/components/schemas/{names[reference]}"
        return copied

    small, schemas = copy(small), {}
    while pending:
        reference = pending.pop()
        schemas[names[reference]] = copy(target(document, reference)[1])
    return small | {"components": {"schemas": schemas}}


class Values:
    def __init__(self, document: Any, rng: random.Random) -> None:
        self.document, self.rng = document, rng

    def valid(self, schema: Any, place: str) -> Any:
        """Each attempt gives fewer of the optional fields."""
        is_old = self.document["openapi"].startswith("3.0")
        kind, formats = (OAS30WriteValidator, oas30_format_checker) if is_old else (OAS31Validator, oas31_format_checker)
        validator = kind({"allOf": [schema], "components": self.document["components"]}, format_checker=formats)
        for attempt in range(ATTEMPTS):
            value = self.make(schema, place, 0.6 * (1 - attempt / (ATTEMPTS - 3)), 0)
            try:
                if validator.is_valid(value):
                    return value
            except Exception as error:
                raise NoValue(f"the schema cannot be used: {error!r}") from error
        raise NoValue(json.dumps(schema)[:200])

    def merged(self, schema: Any, depth: int) -> dict[str, Any]:
        schema = resolve(self.document, schema)
        if depth > 12:
            raise NoValue("a schema that holds itself")
        if not isinstance(schema, dict):
            return {}
        chosen = [self.rng.choice(schema[key]) for key in ("oneOf", "anyOf") if schema.get(key)]
        for part in [self.merged(part, depth + 1) for part in schema.get("allOf", []) + chosen]:
            properties = part.get("properties", {}) | schema.get("properties", {})
            schema = part | schema | {"required": part.get("required", []) + schema.get("required", [])}
            schema |= {"properties": properties} if properties else {}
        return dict(schema)

    def make(self, schema: Any, place: str, share: float, depth: int) -> Any:
        schema = self.merged(schema, depth)
        if choices := [one for one in schema.get("enum", [schema.get("const")]) if one not in (None, "")]:
            return self.rng.choice(choices)
        is_form = depth == 0 and place in ("form", "multipart")
        kind = schema.get("type", "object" if "properties" in schema or is_form else "array" if "items" in schema else "")
        match next((one for one in kind if one != "null"), "") if isinstance(kind, list) else kind:
            case "object":
                return self.record(schema, place, share, depth)
            case "array":
                count = min(max(schema.get("minItems", 0), 2 if share > 0.3 else 1), schema.get("maxItems", 50), 50)
                return [self.make(schema.get("items", {}), place, share, depth + 1) for _ in range(count)]
            case "boolean":
                return self.rng.random() < 0.5
            case "integer" | "number" as kind:
                usual = 9007199254740993 if schema.get("format") == "int64" and kind == "integer" else 7
                number = min(max(usual, math.floor(schema.get("minimum", 0)) + 1), schema.get("maximum", usual * 1e6))
                return int(number) if kind == "integer" else number - self.rng.choice((0, 0.5))
            case _:
                return self.text(schema, place)

    def record(self, schema: dict[str, Any], place: str, share: float, depth: int) -> dict[str, Any]:
        properties, required = schema.get("properties", {}), schema.get("required", [])
        names = [name for name in properties if name not in required and self.rng.random() < share / (1 + depth)]
        names = required + (names if depth < 4 else [])
        names = [name for name in names if not self.merged(properties.get(name, {}), depth).get("readOnly")]
        made = {name: self.make(properties.get(name, {}), place, share, depth + 1) for name in names}
        if not properties and isinstance(others := schema.get("additionalProperties"), dict) and depth < 4:
            made["key"] = self.make(others, place, share, depth + 1)
        return made

    def text(self, schema: dict[str, Any], place: str) -> str:
        if schema.get("format") == "binary" and place == "multipart":
            return FILE
        if schema.get("format") in FORMATS:
            return FORMATS[schema["format"]]
        text = AWKWARD.get(place, 'a b&c=é/?#%+"')
        if "pattern" in schema:
            given = [one for one in (schema.get("example"), schema.get("default")) if isinstance(one, str) and one]
            text = next((one for one in [text, *given, *PLAIN] if matches(schema["pattern"], one)), text)
        return text.ljust(min(schema.get("minLength", 0), 500), "x")[: schema.get("maxLength")]


def matches(pattern: str, text: str) -> bool:
    try:
        return re.search(pattern, text) is not None
    except re.error as error:
        raise NoValue(f"a pattern that Python cannot read: {pattern}") from error


def flow_literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{flow_literal(key)}: {flow_literal(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow_literal, value)) + "]"
    return "upload" if value == FILE else json.dumps(value, ensure_ascii=False).replace("{{", "\\{{")
