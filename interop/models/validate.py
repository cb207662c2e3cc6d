"""Gives the declarations and replies on stdin to the model APIs' own validators, offline."""

import json
import sys
import warnings
from collections.abc import Callable
from typing import Any

import botocore.session
from botocore.validate import ParamValidator
from google.genai import types
from jsonschema import Draft202012Validator

CONVERSE = botocore.session.get_session().get_service_model("bedrock-runtime")


def json_schema(schema: Any) -> None:
    # Without a format checker, since Python's patterns are not ECMAScript's.
    Draft202012Validator(Draft202012Validator.META_SCHEMA).validate(schema)


def gemini_tool(tool: Any) -> None:
    types.FunctionDeclaration.model_validate_json(json.dumps(tool))


def gemini_reply(reply: Any) -> None:
    types.Part.model_validate_json(json.dumps(reply))


def bedrock(shape: str, value: Any) -> None:
    report = ParamValidator().validate(value, CONVERSE.shape_for(shape))
    if report.has_errors():
        raise ValueError(report.generate_report())


def bedrock_tool(tool: Any) -> None:
    bedrock("Tool", tool)
    json_schema(tool["toolSpec"]["inputSchema"]["json"])


def must_refuse(check: Callable[[Any], None], value: Any) -> None:
    try:
        check(value)
    except (ValueError, UserWarning, AttributeError):
        return
    sys.exit(f"a validator accepts {value}, so it shows nothing")


def main() -> None:
    # To google-genai an unknown type is only a warning, and a list of types an AttributeError.
    warnings.simplefilter("error", UserWarning)
    for schema in [{"type": ["string", "null"]}, {"const": 1}, {"enum": [1]}, {"type": "text"}]:
        must_refuse(gemini_tool, {"name": "t", "parameters": schema})
    spec = {"name": "t", "description": "", "inputSchema": {"json": {}}}
    must_refuse(bedrock_tool, {"toolSpec": spec})

    given = json.load(sys.stdin)
    checks: list[tuple[str, str, Callable[[Any], None]]] = [
        ("openai", "tools", lambda it: json_schema(it["function"]["parameters"])),
        ("openai-strict", "tools", lambda it: json_schema(it["function"]["parameters"])),
        ("anthropic", "tools", lambda it: json_schema(it["input_schema"])),
        ("gemini", "tools", gemini_tool),
        ("gemini", "replies", gemini_reply),
        ("bedrock", "tools", bedrock_tool),
        ("bedrock", "replies", lambda it: bedrock("ContentBlock", it)),
    ]
    for profile, kind, check in checks:
        for item in given[profile][kind]:
            try:
                check(item)
            except Exception as error:
                sys.exit(f"{profile} refuses {json.dumps(item)}: {error}")
        print(f"{profile}: {len(given[profile][kind])} {kind} pass")


if __name__ == "__main__":
    main()
