"""Kills a replica, and restarts Valkey, under load. No call may run twice or hang.

Arguments: the server program and a scratch folder.
"""

import itertools
import re
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fleet import PASSWORD, Fleet
from fleet_calls import Failed, Session, outcome, request, work
from http_client_plain import connect, event, listen, until

KINDS = ("modern", "legacy", "task")
HOUR = 3_600_000
jobs = itertools.count()


class Load:
    """Callers of each kind, who go on to a new job whatever came of the last."""

    def __init__(self, url: str) -> None:
        self.url, self.done = url, threading.Event()
        self.answered: list[tuple[str, int]] = []
        self.failed: list[tuple[str, str]] = []

    def run(self, kind: str) -> None:
        session = None
        while not self.done.is_set():
            job = next(jobs)
            # Some calls are slow enough for a legacy reply to be a stream.
            ms = 400 if job % 5 == 0 else 40
            try:
                if kind == "modern":
                    result = work(self.url, job=job, ms=ms)
                elif kind == "legacy":
                    session = session or Session(self.url)
                    result = session.work(job=job, ms=ms)
                else:
                    task = outcome(self.url, work(self.url, job=job, ms=ms, task=True))
                    if task["status"] != "completed":
                        raise Failed(task)
                    result = task["result"]
            except Failed as failure:
                self.failed.append((kind, str(failure)))
                session = None if failure.args[0] == 404 else session
                time.sleep(0.05)
            else:
                assert result["content"][0]["text"] == str(job), result
                self.answered.append((kind, job))

    def advance(self, *kinds: str) -> None:
        """Waits until ten more calls of each of these kinds have been answered."""
        first = len(self.answered)

        def has_advanced() -> bool:
            counts = Counter(kind for kind, _ in self.answered[first:])
            return all(counts[kind] >= 10 for kind in kinds)

        until(has_advanced, f"calls are answered: {kinds}")


@contextmanager
def under_load(fleet: Fleet) -> Iterator[Load]:
    load = Load(fleet.url)
    with ThreadPoolExecutor(4 * len(KINDS)) as pool:
        callers = [pool.submit(load.run, kind) for kind in 4 * KINDS]
        try:
            load.advance(*KINDS)
            yield load
            load.advance(*KINDS)
        finally:
            load.done.set()
            for caller in callers:
                caller.result()
    assert not [why for _, why in load.failed if PASSWORD in why]
    (keyspace,) = fleet.valkey.command("INFO", "keyspace").split()[2:]
    assert re.match(r"db0:keys=(\d+),expires=\1,", keyspace), keyspace
    assert set(fleet.runs()) >= {job for _, job in load.answered}
    print(f"{fleet.folder.name}: {len(load.answered)} calls answered, {len(load.failed)} failed")


def failure_of(call: Callable[[], Any]) -> str:
    try:
        result = call()
    except Failed as failure:
        return str(failure)
    raise AssertionError(f"the call did not fail: {result}")


def a_replica_is_killed(fleet: Fleet) -> None:
    victim, task_job, legacy_job = fleet.urls[0], next(jobs), next(jobs)
    with under_load(fleet) as load, ThreadPoolExecutor(64) as pool:
        assert not load.failed, load.failed
        task = work(victim, job=task_job, ms=HOUR, task=True)
        session = Session(victim)
        session.url = fleet.url
        legacy = pool.submit(failure_of, lambda: session.work(victim, job=legacy_job, ms=HOUR))
        until(lambda: {task_job, legacy_job} <= set(fleet.runs()), "the victim is at work")
        load.advance("legacy")
        # A call through the proxy that has no reply yet is the one that could be sent again.
        while True:
            job = next(jobs)
            unanswered = pool.submit(work, fleet.url, job=job, ms=5000)
            until(lambda: job in fleet.runs(), "the call has begun")  # noqa: B023
            if job in fleet.runs(replica="0"):
                break
        fleet.replicas[0].kill()

        assert "502" in failure_of(unanswered.result)
        print("the killed replica's legacy call:", legacy.result())
        task = outcome(fleet.url, task)
        print("the killed replica's task:", task["error"])
        assert task["status"] == "failed" and "may have" in task["error"]["message"], task
        job = next(jobs)
        assert session.work(job=job)["content"][0]["text"] == str(job)


def valkey_restarts(fleet: Fleet) -> None:
    with under_load(fleet) as load:
        assert not load.failed, load.failed
        subscribers = [connect(url) for url in fleet.urls]
        streams = [listen(connection) for connection in subscribers]
        session, job = Session(fleet.url), next(jobs)
        task = work(fleet.url, job=job, ms=500, task=True)
        fleet.valkey.kill()

        for needs_it in (
            lambda: request(fleet.url, "tasks/get", taskId=task["taskId"]),
            lambda: work(fleet.url, job=next(jobs), task=True),
            lambda: Session(fleet.url),
        ):
            assert "Redis" in (why := failure_of(needs_it)) and PASSWORD not in why, why
        load.advance("modern")
        fleet.valkey.start()

        # Nothing has been announced, so this can only stand for the gap.
        for stream in streams:
            assert event(stream)["method"] == "notifications/tools/list_changed"
        load.advance(*KINDS)
        if fleet.valkey.persists:
            assert outcome(fleet.url, task)["status"] == "completed"
            assert session.work(job=next(jobs))["content"]
        else:
            assert "-32602" in failure_of(lambda: outcome(fleet.url, task))
    assert not [why for kind, why in load.failed if kind == "modern"], load.failed


def a_new_replica_is_first_at_an_empty_valkey(fleet: Fleet) -> None:
    def state_from(url: str) -> str:
        return str(request(url, "tools/call", name="interview")["requestState"])

    def accepts(url: str, state: str) -> bool:
        try:
            return bool(request(url, "tools/call", name="interview", requestState=state))
        except Failed:
            return False

    def all_accept(*states: str) -> bool:
        return all(accepts(url, state) for url in fleet.urls for state in states)

    assert all_accept(*map(state_from, fleet.urls))
    old_state, old_replicas = state_from(fleet.urls[0]), list(fleet.replicas)
    for replica in old_replicas:
        replica.send_signal(signal.SIGSTOP)
    fleet.valkey.kill()
    fleet.valkey.start()
    fleet.add_replica()
    new_state = state_from(fleet.urls[-1])
    assert not accepts(fleet.urls[-1], old_state)
    for replica in old_replicas:
        replica.send_signal(signal.SIGCONT)

    until(lambda: all_accept(old_state, new_state), "each replica accepts both keys")
    # The second key goes now instead of in a day. A replica that signed with it would put it back.
    fleet.valkey.command("ZPOPMAX", "http-load:state:keys")
    until(lambda: not any(accepts(url, new_state) for url in fleet.urls), "one key is left")
    assert all_accept(old_state, *map(state_from, fleet.urls))
    print(f"{fleet.folder.name}: all sign with one key, and accept what either has signed")


def play(name: str, scenario: Callable[[Fleet], None], persists: bool = False) -> None:
    with Fleet(sys.argv[1], Path(sys.argv[2], name), persists=persists) as fleet:
        scenario(fleet)
    assert not [job for job, count in fleet.runs().items() if count > 1], fleet.runs()


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as scenarios:
        for played in [
            scenarios.submit(play, "killed-replica", a_replica_is_killed),
            scenarios.submit(play, "restart-empty", valkey_restarts),
            scenarios.submit(play, "restart-with-data", valkey_restarts, persists=True),
            scenarios.submit(play, "two-keys", a_new_replica_is_first_at_an_empty_valkey),
        ]:
            played.result()
