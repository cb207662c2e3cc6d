"""Replicas on Valkey behind nginx, with no affinity, all on loopback.

As a command it takes a server program and a new folder, prints the URL of two replicas, and serves
until SIGTERM.
"""

import os
import signal
import socket
import sys
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import PIPE, Popen, check_output
from urllib.parse import urlsplit

from http_client_plain import until

PASSWORD = "open-sesame"

# Without `non_idempotent`, nginx tries another replica only if it could not send to the first.
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  log_format route '$upstream_addr $status $http_mcp_session_id $http_last_event_id';
  access_log routes.log route;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  upstream mcp {{ {servers} keepalive 16; }}
  server {{
    listen 127.0.0.1:{port};
    location /mcp {{
      proxy_pass http://mcp;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header Host $http_host;
      add_header X-Replica $upstream_addr;
    }}
  }}
}}
"""


def start(stack: ExitStack, *command: str, **env: str) -> "Popen[str]":
    process = Popen(command, env=os.environ | env, stdout=PIPE, text=True)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def url_of(server: "Popen[str]") -> str:
    assert server.stdout
    url = server.stdout.readline().strip()
    assert url, "the server ended before it listened"
    return url


def free_port(stack: ExitStack) -> int:
    """A port for a program that must be told one, which stays free while that program is down.

    It is below those that the system hands out, and its UDP twin is held as a claim on it.
    """
    for port in range(20000, 32768):
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as claim:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            stack.enter_context(claim.dup())
            return port
    raise OSError("no port is free")


def start_nginx(stack: ExitStack, folder: Path, urls: list[str]) -> str:
    folder.mkdir(exist_ok=True)
    servers, port = " ".join(f"server {urlsplit(url).netloc};" for url in urls), free_port(stack)
    (folder / "nginx.conf").write_text(NGINX.format(servers=servers, port=port))
    start(stack, os.environ["MCP_NGINX"], "-p", str(folder), "-c", "nginx.conf", "-e", "error.log")
    written_once_listening = folder / "nginx.pid"
    until(written_once_listening.exists, "nginx listens")
    return f"http://127.0.0.1:{port}/mcp"


class Valkey:
    """A server that can be killed and started again, with its data if it `persists`."""

    def __init__(self, stack: ExitStack, folder: Path, persists: bool) -> None:
        self.stack, self.folder, self.persists = stack, folder, persists
        self.port = free_port(stack)
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"
        self.start()

    def start(self) -> None:
        log = self.folder / "valkey.log"
        log.write_text("")
        self.process = start(
            self.stack,
            *("valkey-server", "--bind", "127.0.0.1", "--port", str(self.port)),
            *("--dir", str(self.folder), "--logfile", str(log), "--requirepass", PASSWORD),
            *("--save", "", "--appendonly", "yes" if self.persists else "no"),
        )

        def is_ready() -> bool:
            assert self.process.poll() is None, log.read_text()
            return "Ready to accept" in log.read_text()

        until(is_ready, "Valkey listens")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def command(self, *words: str) -> str:
        cli = ["valkey-cli", "-p", str(self.port), "--no-auth-warning", "-a", PASSWORD]
        return check_output([*cli, *words], text=True, timeout=30)


class Fleet(ExitStack):
    """Replicas of `program`, on tokio and smol in turn. They end when this is closed."""

    def __init__(
        self, program: str, folder: Path, count: int = 3, persists: bool = False, **env: str
    ) -> None:
        super().__init__()
        folder.mkdir()
        self.program, self.folder, self.env = program, folder, env
        self.replicas: list[Popen[str]] = []
        self.urls: list[str] = []
        try:
            self.valkey = Valkey(self, folder, persists)
            for _ in range(count):
                self.add_replica()
            self.url = start_nginx(self, folder, self.urls)
        except BaseException:
            self.close()
            raise

    def add_replica(self) -> None:
        number = len(self.replicas)
        env = self.env | {
            "PORT": "0",
            "MCP_RUNTIME": ("tokio", "smol")[number % 2],
            "REDIS_URL": self.valkey.url,
            "JOURNAL": str(self.folder / f"{number}.journal"),
        }
        self.replicas.append(start(self, self.program, **env))
        self.urls.append(url_of(self.replicas[-1]))

    def runs(self, replica: str = "*") -> Counter[int]:
        """How often each job has begun, from files that outlast the replicas and Valkey."""
        journals = self.folder.glob(f"{replica}.journal")
        return Counter(int(job) for journal in journals for job in journal.read_text().split())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Fleet(sys.argv[1], Path(sys.argv[2]), count=2) as fleet:
        print(fleet.url, flush=True)
        signal.pause()
