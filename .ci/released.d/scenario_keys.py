"""The sections, tables and kinds of thing that a scenario can have, and their keys."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from keys import NONSENSE, Prober
from product import Product
from server import Server, serve

STATION = {"layout": "..."}
# These lists are read entry by entry. The keys of events and things are found in other ways.
LISTS = {"fill", "cable", "pipe", "expect"}
OPEN_LISTS = {"event", "thing"}


def read(product: Product, released: set[str]) -> set[str]:
    def send(scenario: dict[str, Any]) -> str:
        text = "\n".join(f"{key} = {to_toml(value)}" for key, value in scenario.items())
        return product.run_scenario(text, "--ticks", "0").stderr

    def send_entry(name: str, entry: Any) -> str:
        return send({"station": STATION, name: [entry]})

    prober = Prober(released)
    lines = set(prober.table("scenario", send, skip=frozenset(LISTS | OPEN_LISTS)))
    for name in LISTS:
        lines |= set(prober.table(f"scenario {name}[]", partial(send_entry, name)))
    with serve(product) as server:
        return lines | set(describe_things(server, prober))


def describe_things(server: Server, prober: Prober) -> Iterator[str]:
    """Asks `spawn`, which takes the keys of a `[[thing]]`, as a request costs less than a run."""

    def spawn(kind: str, keys: Any = None) -> str:
        return server.refusal("/api/command", {**(keys or {}), "do": "spawn", "kind": kind})

    prefix = "scenario thing[] kind may be"
    for kind in prober.names(prefix, spawn(NONSENSE), spawn):
        yield f"{prefix} {kind}"
        yield from prober.table(f"thing {kind}", partial(spawn, kind), skip=frozenset({"kind"}))


def to_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {to_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(to_toml, value)) + "]"
    return json.dumps(value)
