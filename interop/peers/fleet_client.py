"""The official Python client, 2.x, in each era. Arguments: the proxy's URL, and each replica's."""

import asyncio
import itertools
import sys
from contextlib import AsyncExitStack
from typing import Any, Literal

from http_client_plain import call, connect
from mcp import Client, types

NEWS, CANCELLED = "load://news", "load://cancelled"
jobs = itertools.count()


async def elicit(context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={params.message: params.message.upper()})


async def exercise(mode: Literal["auto", "legacy"], version: str) -> None:
    updates: asyncio.Queue[str] = asyncio.Queue()
    began = asyncio.Event()

    async def hear(message: Any) -> None:
        if isinstance(message, types.ResourceUpdatedNotification):
            updates.put_nowait(message.params.uri)

    async def note(progress: float, total: float | None, message: str | None) -> None:
        began.set()

    client = Client(sys.argv[1], mode=mode, elicitation_callback=elicit, message_handler=hear)
    async with client, AsyncExitStack() as stack:

        async def expect(text: str, tool: str, **arguments: int) -> None:
            content = (await client.call_tool(tool, arguments)).content
            assert content == [types.TextContent(type="text", text=text)], content

        assert client.protocol_version == version
        # The last call outlasts a legacy stream, which is resumed.
        for ms, job in zip([0, 0, 0, 1200], jobs, strict=False):
            await expect(str(job), "work", job=job, ms=ms)
        await expect("FIRST SECOND", "interview")

        if mode == "auto":
            await stack.enter_async_context(client.listen(resource_subscriptions=[NEWS, CANCELLED]))
        else:
            for uri in (NEWS, CANCELLED):
                params = types.SubscribeRequestParams(uri=uri)
                await client.session.send_request(
                    types.SubscribeRequest(params=params), types.EmptyResult
                )
        for replica in sys.argv[2:]:
            call(connect(replica), "announce", uri=NEWS)
            assert await updates.get() == NEWS

        holding = asyncio.create_task(client.call_tool("hold", progress_callback=note))
        await began.wait()
        holding.cancel()
        assert await updates.get() == CANCELLED
    print(f"Python 2.x, {version}, through three replicas: ok")


if __name__ == "__main__":
    asyncio.run(exercise("auto", "2026-07-28"))
    asyncio.run(exercise("legacy", "2025-11-25"))
