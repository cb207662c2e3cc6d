"""Two replicas behind nginx: rounds move between them, and one stops under load.

Arguments: the server program and a scratch folder.
"""

import itertools
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen
from typing import Any

from fleet import start, start_nginx, url_of
from http_client_plain import call, connect, event, listen, modern, until


def rounds_move_between_replicas(url: str) -> None:
    connection, replicas = connect(url), []
    carried: dict[str, Any] = {}
    for key in ["first", "second", None]:
        response = modern(connection, "tools/call", name="interview", **carried)
        replicas.append(response.headers["X-Replica"])
        result = json.load(response)["result"]
        if key:
            answer = {key: {"action": "accept", "content": {key: key.upper()}}}
            carried = {"requestState": result["requestState"], "inputResponses": answer}
    assert result["content"][0]["text"] == "FIRST SECOND", result
    assert replicas[0] != replicas[1] != replicas[2], replicas
    print("three rounds of one call went to", ", ".join(replicas))


def stopping_loses_no_call(url: str, stopped: "Popen[str]", journal: Path) -> list[int]:
    # One subscription lands on each replica.
    subscribers = [connect(url), connect(url)]
    streams = [listen(connection) for connection in subscribers]
    jobs, done = itertools.count(), threading.Event()
    answered: list[int] = []

    def load() -> None:
        connection = connect(url)
        while not done.is_set():
            job = next(jobs)
            # Some calls outlast the moment at which the replica closes its idle connections.
            ms = 600 if job % 16 in (0, 1) else 10
            answered.append(int(call(connection, "work", job=job, ms=ms)))

    with ThreadPoolExecutor(16) as pool:
        workers = [pool.submit(load) for _ in range(16)]
        try:
            until(lambda: len(answered) >= 200, "the load is on")
            stopped.terminate()
            assert stopped.wait(30) == 0
            count = len(answered)
            until(lambda: len(answered) >= count + 200, "the other has taken over")
        finally:
            done.set()
        for worker in workers:
            worker.result()

    call(connect(url), "announce")
    lasts = [event(stream) for stream in streams]
    endings = {last.get("method") or last["result"]["resultType"] for last in lasts}
    assert endings == {"complete", "notifications/tools/list_changed"}, lasts
    share = len(journal.read_text().split())
    assert share > 0
    print(f"{len(answered)} calls answered, {share} of them by the replica that stopped")
    return answered


def main(program: str, scratch: Path, runtimes: list[str]) -> None:
    key = scratch / "key"
    key.write_bytes(os.urandom(32))
    journals = [scratch / f"{runtime}-{runtimes[0]}.journal" for runtime in runtimes]
    with ExitStack() as stack:
        replicas = [
            start(
                stack,
                program,
                MCP_RUNTIME=runtime,
                STATE_KEY=str(key),
                JOURNAL=str(journal),
            )
            for runtime, journal in zip(runtimes, journals, strict=True)
        ]
        url = start_nginx(stack, scratch / runtimes[0], [url_of(it) for it in replicas])
        rounds_move_between_replicas(url)
        answered = stopping_loses_no_call(url, replicas[0], journals[0])

    accepted = [int(job) for journal in journals for job in journal.read_text().split()]
    assert sorted(accepted) == sorted(answered) == list(range(len(answered)))


if __name__ == "__main__":
    for order in (["tokio", "smol"], ["smol", "tokio"]):
        main(sys.argv[1], Path(sys.argv[2]), order)
