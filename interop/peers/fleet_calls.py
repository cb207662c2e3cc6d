"""Each kind of call, in plain HTTP. None is sent twice, and one that hangs is a `TimeoutError`."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

from http_client_plain import HEADERS, connect, modern, post

LEGACY = "2025-11-25"
# Well past a lease, and the time that it takes to notice the end of one.
PATIENCE = 50


class Failed(Exception):
    """A call has ended without a result."""


@contextmanager
def connected(url: str) -> Iterator[HTTPConnection]:
    try:
        with closing(connect(url)) as connection:
            yield connection
    except (ConnectionError, HTTPException) as error:
        raise Failed(repr(error)) from error


class Reply:
    """The reply to one request, which may come over several streams."""

    def __init__(self) -> None:
        self.deadline = time.monotonic() + PATIENCE
        self.last_event = ""

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise TimeoutError("a call hangs")

    def read(self, response: HTTPResponse) -> Any:
        """The result, or `None` if the stream ends first."""
        if response.status != 200:
            raise Failed(response.status, response.read())
        message = {}
        if response.headers.get_content_type() == "application/json":
            message = json.load(response)
        else:
            for line in response:
                self.check_time()
                field, _, value = line.decode().strip().partition(":")
                if field == "id":
                    self.last_event = value.strip()
                elif field == "data" and value and "method" not in (event := json.loads(value)):
                    message = event
        if "error" in message:
            raise Failed(message["error"])
        return message.get("result")


def request(url: str, method: str, **params: Any) -> Any:
    with connected(url) as connection:
        result = Reply().read(modern(connection, method, **params))
    if result is None:
        raise Failed("the stream ended")
    return result


def work(url: str, **arguments: Any) -> Any:
    return request(url, "tools/call", name="work", arguments=arguments)


def outcome(url: str, task: Any) -> Any:
    """Polls a task to its end, through any failure but that it is unknown."""
    reply = Reply()
    while task["status"] == "working":
        reply.check_time()
        time.sleep(0.1)
        try:
            task = request(url, "tasks/get", taskId=task["taskId"])
        except Failed as failure:
            if "-32602" in str(failure):
                raise
    return task


class Session:
    """A legacy session."""

    def __init__(self, url: str) -> None:
        self.url = url
        client = {"name": "fleet", "version": "1"}
        params = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client}
        with connected(url) as connection:
            response = post(connection, "initialize", params, {})
            Reply().read(response)
            session = response.headers["Mcp-Session-Id"]
            self.headers = {"Mcp-Session-Id": session, "MCP-Protocol-Version": LEGACY}
            body = json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"})
            connection.request("POST", "/mcp", body, HEADERS | self.headers)
            if (status := connection.getresponse().status) != 202:
                raise Failed(status)

    def work(self, url: str = "", **arguments: Any) -> Any:
        """Sends a call, to `url` if one is given, and resumes its stream whenever that breaks."""
        reply, params = Reply(), {"name": "work", "arguments": arguments}
        with connected(url or self.url) as connection:
            response = post(connection, "tools/call", params, self.headers, arguments["job"])
            result = self.read(reply, response)
        while result is None:
            reply.check_time()
            if not reply.last_event:
                raise Failed("the stream ended before it could be resumed")
            time.sleep(0.1)
            with connected(self.url) as connection:
                headers = HEADERS | self.headers | {"Last-Event-ID": reply.last_event}
                connection.request("GET", "/mcp", headers=headers)
                result = self.read(reply, connection.getresponse())
        return result

    @staticmethod
    def read(reply: Reply, response: HTTPResponse) -> Any:
        try:
            return reply.read(response)
        except (ConnectionError, HTTPException):
            return None
