"""What each kind of work costs Valkey, by its own account, with three replicas behind nginx.

Arguments: the server program, a scratch folder and how many of each kind to do.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path
from typing import Any

from fleet import Fleet
from fleet_calls import Session, outcome, request, work
from http_client_plain import HEADERS, call, connect

CALLERS = 16
# The longest of the periods at which a replica reads what it holds.
IDLE_SECONDS = 30
# Each column's scale, and the fields of `INFO` that it adds up.
COLUMNS = {
    "CPU, µs": (1e6, ["used_cpu_user", "used_cpu_sys"]),
    "commands": (1, ["total_commands_processed"]),
    "traffic, bytes": (1, ["total_net_input_bytes", "total_net_output_bytes"]),
    "memory kept, bytes": (1, ["used_memory"]),
}


def account(fleet: Fleet) -> list[float]:
    lines = fleet.valkey.command("INFO", "cpu", "stats", "memory").splitlines()
    info = dict(line.split(":", 1) for line in lines if ":" in line)
    # The buffers of connections come and go.
    info["used_memory"] = str(int(info["used_memory"]) - int(info["mem_clients_normal"]))
    return [scale * sum(float(info[it]) for it in fields) for scale, fields in COLUMNS.values()]


def main(fleet: Fleet, count: int) -> None:
    # What Valkey spends each second on itself and on idle replicas is left out of the other rows.
    idle = [0.0] * len(COLUMNS)

    def report(name: str, times: int, action: Callable[[], Any]) -> list[float]:
        before, began = account(fleet), time.monotonic()
        action()
        after, seconds = account(fleet), time.monotonic() - began
        costs = [
            (new - old - rate * seconds) / times
            for old, new, rate in zip(before, after, idle, strict=True)
        ]
        print(f"| {name} |", " | ".join(f"{cost:,.2f}" for cost in costs), "|", flush=True)
        return costs

    def each(name: str, action: Callable[[int], Any]) -> list[Any]:
        results: list[Any] = []
        with ThreadPoolExecutor(CALLERS) as pool:
            report(name, count, lambda: results.extend(pool.map(action, range(count))))
        return results

    def each_second(name: str, held: int) -> list[float]:
        return report(name, held * IDLE_SECONDS, lambda: time.sleep(IDLE_SECONDS))

    url = fleet.url
    # The first commands make Valkey allocate for its statistics and scripts.
    outcome(url, work(url, job=0, task=True))
    Session(url).work(job=0)
    account(fleet)

    print("| work |", " | ".join(COLUMNS), "|")
    idle[:-1] = each_second("three idle replicas, for a second", 1)[:-1]
    each("a modern call", lambda job: work(url, job=job))
    # Equal changes would be published as one.
    each("a change", lambda job: call(connect(url), "announce", uri=f"load://{job}"))
    tasks = each("a task that ends at once", lambda job: work(url, job=job, task=True))
    each("a poll of a task", lambda job: request(url, "tasks/get", taskId=tasks[job]["taskId"]))
    sessions = each("opening a legacy session", lambda _: Session(url))
    each("a legacy call", lambda job: sessions[job].work(job=job))
    with ExitStack() as streams:
        for session, replica in zip(sessions[: count // 4], cycle(fleet.urls), strict=False):
            connection = streams.enter_context(closing(connect(replica)))
            connection.request("GET", "/mcp", headers=HEADERS | session.headers)
            assert streams.enter_context(connection.getresponse()).status == 200
        each_second("a legacy session with a GET stream, for a second", count // 4)
    for job in range(running := count // 4):
        work(url, job=job, ms=600_000, task=True)
    each_second("a running task, for a second", running)


if __name__ == "__main__":
    with Fleet(sys.argv[1], Path(sys.argv[2], "fleet")) as three:
        main(three, int(sys.argv[3]))
