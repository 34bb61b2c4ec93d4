"""A paused `simloop serve` on a free loopback port, and a client for it."""

import http.client
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from product import TIME_LIMIT_S, WORLD, Product, Unreadable, scratch_folder

TOKEN = "released"
FLAGS = ["--listen", "127.0.0.1:0", "--threads", "1", "--log", "off"]
PAUSED_WORLD: list[str | Path] = [WORLD, "--paused"]


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Server:
    port: int

    def request(
        self, method: str, target: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> Answer:
        """Sends the token unless `headers` are given. Of a stream, it reads the first event."""
        if headers is None:
            headers = {"Authorization": f"Bearer {TOKEN}"}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIME_LIMIT_S)
        try:
            connection.request(method, target, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            is_stream = response.headers.get_content_type() == "text/event-stream"
            content = response.readline() if is_stream else response.read()
            return Answer(response.status, response.headers, content)
        except (OSError, http.client.HTTPException) as error:
            raise Unreadable(f"{method} {target} got no answer: {error}") from error
        finally:
            connection.close()

    def fetch(self, target: str, body: Any = None) -> Answer:
        """A GET, or with a body a POST, that must succeed."""
        answer = self.request("GET" if body is None else "POST", target, body)
        if answer.status != 200:
            sent = target if body is None else json.dumps(body)
            raise Unreadable(f"{sent} got the status {answer.status}: {answer.body.decode()}")
        return answer

    def command(self, name: str, /, **keys: Any) -> None:
        self.fetch("/api/command", {"do": name, **keys})

    def refusal(self, target: str, body: Any) -> str:
        """Why a POST is refused, or nothing if it is not."""
        answer = self.request("POST", target, body)
        return "" if answer.status == 200 else str(answer.json()["error"])


@contextmanager
def serve(product: Product, *source: str | Path) -> Iterator[Server]:
    """`source` is the arguments that say where the world comes from, if not from `PAUSED_WORLD`."""
    # `timeout` ends the server even if this script is killed.
    words: list[str | Path] = ["timeout", "--kill-after=5", str(TIME_LIMIT_S), product.simloop]
    words += ["serve", *(source or PAUSED_WORLD), "--no-console", *FLAGS]
    environment = {**os.environ, "SIMLOOP_TOKEN": TOKEN, "SIMLOOP_JOIN_TOKEN": TOKEN}
    with (
        scratch_folder() as folder,
        subprocess.Popen(
            words, stdout=subprocess.PIPE, text=True, cwd=folder, env=environment
        ) as process,
    ):
        try:
            line = process.stdout.readline() if process.stdout else ""
            if not line.startswith("listening on http://127.0.0.1:"):
                raise Unreadable(f"the server did not say where it listens, but {line!r}")
            yield Server(int(line.rpartition(":")[2]))
        finally:
            process.terminate()


@contextmanager
def serve_with_fault(product: Product) -> Iterator[Server]:
    """A server that has a save and a fault, since some keys and labels appear only then."""
    with serve(product) as server:
        # This frees the name of the thing that the world's last event removes.
        server.command("remove", name="doomed")
        server.command("step", count=120)
        server.command("save", name="first")
        yield server


@contextmanager
def serve_with_follower(product: Product) -> Iterator[tuple[Server, Server]]:
    """A host, and a follower that has joined it."""
    with (
        serve(product, *PAUSED_WORLD, "--followers", "1") as host,
        serve(product, "--join", f"http://127.0.0.1:{host.port}") as follower,
    ):
        # The answer comes once both have applied the command, so the join is over by then.
        follower.command("ignite", at=[1, 1])
        yield host, follower
