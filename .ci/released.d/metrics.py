"""The names, types and labels of the Prometheus metrics."""

import re
import time
from collections.abc import Iterator

from product import Product, scratch_folder
from server import serve, serve_with_fault, serve_with_follower

# The values of these labels are the program's own words. Others hold users' names and Rust paths.
FIXED_LABELS = {"hold", "limit", "phase", "statistic"}
# This metric is there only while a job is unfinished.
WHILE_BUSY = "simloop_job_slack_steps"
BUSY_WAIT_S = 30


def read(product: Product, _: set[str]) -> set[str]:
    with serve_with_fault(product) as server:
        lines = set(describe(server.fetch("/metrics").body.decode()))
    with serve_with_follower(product) as (host, _follower):
        lines |= set(describe(host.fetch("/metrics").body.decode()))
    return lines | {line for line in describe(scrape_while_busy(product)) if WHILE_BUSY in line}


def describe(text: str) -> Iterator[str]:
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.MULTILINE):
        yield f"{name} is a {kind}"
    for name, labels in re.findall(r"^(\w+)(\{.*\})? ", text, re.MULTILINE):
        values = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels))
        # A new label would split each series that a query or an alert relies on.
        yield f"{name} has exactly the labels {{{', '.join(sorted(values))}}}"
        for label in FIXED_LABELS & values.keys():
            yield f"{name} has {label}={values[label]}"


def scrape_while_busy(product: Product) -> str:
    """Runs a city whose agents ask for paths all the time, until a scrape catches a search."""
    with scratch_folder() as folder:
        rows = "\n".join(["." * 8] * 8)
        (folder / "open.map").write_text(f"type octile\nheight 8\nwidth 8\nmap\n{rows}\n")
        city = 'city = { map = "open.map", agents = 2000, steps_per_cell = 1 }'
        (folder / "busy.toml").write_text(city)
        with serve(product, folder / "busy.toml", "--paused") as server:
            server.command("speed", value=1024)
            server.command("resume")
            deadline = time.monotonic() + BUSY_WAIT_S
            while True:
                text = server.fetch("/metrics").body.decode()
                if WHILE_BUSY in text or time.monotonic() > deadline:
                    return text
                time.sleep(0.02)
