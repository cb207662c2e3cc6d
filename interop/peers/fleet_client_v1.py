"""The official Python client, 1.x. Arguments: the proxy's URL, and each replica's."""

import asyncio
import sys
from typing import Any

from http_client_plain import call, connect
from mcp import ClientSession, types
from mcp.client.streamable_http import streamable_http_client
from pydantic import AnyUrl

NEWS, CANCELLED = "load://news", "load://cancelled"


async def elicit(context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={params.message: params.message.upper()})


async def main() -> None:
    heard: asyncio.Queue[Any] = asyncio.Queue()

    async def hear(message: Any) -> None:
        heard.put_nowait(message.root.params)

    async def note(progress: float, total: float | None, message: str | None) -> None:
        """Makes the client ask for progress, which `hear` gets too."""

    async with (
        streamable_http_client(sys.argv[1]) as (reader, writer, _),
        ClientSession(reader, writer, elicitation_callback=elicit, message_handler=hear) as session,
    ):
        version = (await session.initialize()).protocolVersion
        # The last call outlasts its stream, which is resumed.
        results = [
            await session.call_tool("work", {"job": job, "ms": ms})
            for job, ms in enumerate([0, 0, 0, 1200])
        ]
        results.append(await session.call_tool("interview"))
        texts = [it.text for result in results for it in result.content if it.type == "text"]
        assert texts == ["0", "1", "2", "3", "FIRST SECOND"], results

        await session.subscribe_resource(AnyUrl(NEWS))
        await session.subscribe_resource(AnyUrl(CANCELLED))
        for replica in sys.argv[2:]:
            call(connect(replica), "announce", uri=NEWS)
            assert str((await heard.get()).uri) == NEWS

        # This client cancels nothing by itself. Its progress token is the request's id.
        holding = asyncio.create_task(session.call_tool("hold", progress_callback=note))
        params = types.CancelledNotificationParams(requestId=(await heard.get()).progressToken)
        await session.send_notification(
            types.ClientNotification(types.CancelledNotification(params=params))
        )
        assert str((await heard.get()).uri) == CANCELLED
        holding.cancel()
    print(f"Python 1.x, {version}, through three replicas: ok")


if __name__ == "__main__":
    asyncio.run(main())
