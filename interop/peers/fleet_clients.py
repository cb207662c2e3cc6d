"""The official clients of both eras through three replicas.

Arguments: the server program and a scratch folder.
"""

import os
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import run

from fleet import Fleet

HERE = Path(__file__).parent
PYTHON1, PYTHON2 = [os.environ[name] for name in ("MCP_PYTHON1", "MCP_PYTHON2")]
# Each client's command, and how many legacy sessions it opens.
CLIENTS = {
    "python1": ([PYTHON1, "-B", str(HERE / "fleet_client_v1.py")], 1),
    "python2": ([PYTHON2, "-B", str(HERE / "fleet_client.py")], 1),
    "typescript": (["node", str(HERE / "fleet_client.ts")], 2),
}


def exercise(name: str) -> None:
    command, count = CLIENTS[name]
    # With a fleet to itself, a client's next request always goes to another replica.
    with Fleet(sys.argv[1], Path(sys.argv[2], name), STREAM_LIFETIME_MS="1000") as fleet:
        run([*command, fleet.url, *fleet.urls], check=True, timeout=100)
    assert set(fleet.runs().values()) == {1}, fleet.runs()

    served: defaultdict[str, set[str]] = defaultdict(set)
    resumed = set()
    for line in (fleet.folder / "routes.log").read_text().splitlines():
        replica, status, session, last_event = line.split()
        if session != "-" and status in ("200", "202"):
            served[session].add(replica)
            if last_event != "-":
                resumed.add(session)
    assert [len(replicas) for replicas in served.values()] == [3] * count, served
    assert resumed == set(served), resumed


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        list(pool.map(exercise, CLIENTS))
