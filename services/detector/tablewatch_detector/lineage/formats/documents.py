"""Reading other tools' JSON files, with errors that say what a wrong file is instead."""

import json
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from tablewatch.errors import BadInput
from tablewatch.text import cut, decode, one_line

MANIFEST = "a dbt manifest"
RUN_RESULTS = "dbt's run_results.json"
COMPILED_GRAPH = "a Dataform compiled graph"
EVENTS = "OpenLineage events"

_DBT_SCHEMA = re.compile(r"/dbt/([a-z-]+)/v(\d{1,4})")
_DBT_KINDS = {"manifest": MANIFEST, "run-results": RUN_RESULTS}
_FUSION_MANIFEST = "/dbt/manifest/v20"  # dbt Fusion's early label for the content of v12.
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SPACE = re.compile(r"[\s\ufeff]*")


class ExternalModel(BaseModel):
    """The fields that we use of another tool's JSON, in snake or camel case. Null is absent."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, frozen=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return given


Model = TypeVar("Model", bound=ExternalModel)


def documents(content: bytes, where: str, expected: str) -> list[Any]:
    """A file's documents: one, an array or one after another. Each is of the expected kind."""
    if content.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise BadInput(f"{where} is compressed; unpack it first")
    found: list[Any] = []
    text, decoder, position = decode(content, where), json.JSONDecoder(), 0
    try:
        while (gap := _SPACE.match(text, position)) and gap.end() < len(text):
            value, position = decoder.raw_decode(text, gap.end())
            if _SURROGATE.search(text, gap.end(), position):
                # JSON can hold half an emoji, which nothing can store or send. It becomes `?`.
                value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            found += value if isinstance(value, list) else [value]
    except RecursionError:
        raise BadInput(f"{where} is nested too deeply to be {expected}") from None
    except ValueError as error:
        raise BadInput(f"{where} is not JSON, so not {expected}: {error}") from None
    if not found:
        raise BadInput(f"{where} is empty, not {expected}")
    for number, document in enumerate(found, 1):
        if (kind := kind_of(document)) != expected:
            place = f"item {number} of {where}" if len(found) > 1 else where
            raise BadInput(f"{place} is {kind}, not {expected}")
    return found


def dbt_document(content: bytes, where: str, expected: str, newest: int) -> Any:
    """One of dbt's files, in a version of its schema up to `newest`."""
    document, *others = documents(content, where, expected)
    if others:
        raise BadInput(f"{where} holds {len(others) + 1} documents; give each as a file of its own")
    schema = _dbt_schema(document)
    if schema and int(schema[2]) > newest and schema[0] != _FUSION_MANIFEST:
        raise BadInput(
            f"{where} is {expected} in schema v{schema[2]}; this release reads up to v{newest}"
        )
    return document


def validated(model: type[Model], document: Any, where: str, *inside: str) -> Model:
    """Validate a document against a model; raises BadInput that names the first wrong field."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        path = cut(one_line(".".join(map(str, (*inside, *first["loc"])))), 300)
        raise BadInput(f"{where}: {path}: {first['msg']}") from None


def tags_in(*given: Any) -> tuple[str, ...]:
    """The tags in these values, each of which is a list or a single tag."""
    tags = (tag for each in given for tag in (each if isinstance(each, list) else [each]))
    return tuple(sorted({str(tag) for tag in tags if isinstance(tag, str | int)}))


def kind_of(document: Any) -> str:
    """What a document looks like, as a phrase."""
    if not isinstance(document, dict):
        return "JSON that is not an object"
    if schema := _dbt_schema(document):
        return _DBT_KINDS.get(schema[1], f"dbt's {schema[1]}.json")
    keys = document.keys()
    if "eventTime" in keys or {"run", "job"} <= keys:
        return EVENTS
    if keys & {"compilationResultActions", "compilation_result_actions", "projectConfig"}:
        return COMPILED_GRAPH
    if keys & {"tables", "declarations", "operations"} and not keys & {"kind", "version"}:
        return COMPILED_GRAPH
    if "dataformCoreVersion" in keys:
        return "a Dataform compilation result without its actions (those come from `:query`)"
    if "logName" in keys:
        return "a Cloud Logging entry"
    if {"nodes", "sources"} <= keys:
        return "a dbt file that does not state its `metadata.dbt_schema_version`"
    shown = cut(one_line(", ".join(list(keys)[:5])), 200)
    return f"JSON with the keys {shown}" if keys else "an empty JSON object"


def _dbt_schema(document: dict[str, Any]) -> re.Match[str] | None:
    metadata = document.get("metadata")
    stated = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
    return _DBT_SCHEMA.search(str(stated))
