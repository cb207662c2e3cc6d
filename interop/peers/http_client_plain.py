"""MCP over `http.client`, for checks that must see each request and never retry one."""

import json
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

MODERN = "2026-07-28"
HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
}


def connect(url: str) -> HTTPConnection:
    return HTTPConnection(urlsplit(url).netloc, timeout=30)


def post(
    connection: HTTPConnection,
    method: str,
    params: dict[str, Any],
    headers: dict[str, str],
    number: int = 1,
) -> HTTPResponse:
    body = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
    connection.request("POST", "/mcp", body.encode(), HEADERS | headers)
    return connection.getresponse()


def modern(connection: HTTPConnection, method: str, **params: Any) -> HTTPResponse:
    params["_meta"] = {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {
            "elicitation": {},
            "extensions": {"io.modelcontextprotocol/tasks": {}},
        },
    }
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
    if name := params.get("name") or params.get("taskId"):
        headers["Mcp-Name"] = name
    return post(connection, method, params, headers)


def listen(connection: HTTPConnection) -> HTTPResponse:
    wanted = {"toolsListChanged": True}
    stream = modern(connection, "subscriptions/listen", notifications=wanted)
    assert event(stream)["method"] == "notifications/subscriptions/acknowledged"
    return stream


def call(connection: HTTPConnection, name: str, **arguments: Any) -> str:
    response = modern(connection, "tools/call", name=name, arguments=arguments)
    body = response.read()
    assert response.status == 200, (response.status, body)
    return str(json.loads(body)["result"]["content"][0]["text"])


def event(stream: HTTPResponse) -> Any:
    for line in stream:
        if line.startswith(b"data: "):
            return json.loads(line[len("data: ") :])
    raise EOFError("the stream ended")


def until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
