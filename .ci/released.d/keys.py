"""Finds the keys and values that an input takes, from the errors that nonsense gets.

The error for an unknown name lists the known ones, but only while they are few, and never their
aliases. So each name that is released but not listed is tried by itself.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from product import Unreadable

# It is near no real name, so the error lists them all and does not suggest one.
NONSENSE = "qqqqqqqq"
# These are names that the built-in types accept but never list.
ALIASES = {
    "command preference value may be": [
        *("FrameRate", "frame_rate", "Balanced", "SimulationSpeed", "simulation_speed"),
    ]
}

# Sends a value to the product, and returns the error, or nothing if it is accepted.
Send = Callable[[Any], str]


def is_unknown(name: str, error: str, what: str = r"\w+") -> bool:
    return re.search(f"unknown {what} `{re.escape(name)}`", error) is not None


@dataclass(frozen=True)
class Prober:
    released: set[str]

    def names(self, prefix: str, error: str, send: Send) -> set[str]:
        """The names that `send` takes, given its `error` for nonsense.

        In the listing, each is a line of `prefix` and the name.
        """
        if not is_unknown(NONSENSE, error):
            raise Unreadable(f"`{prefix} {NONSENSE}` is not refused as unknown, but with {error!r}")
        listed = re.search(r"expected one of (.*)", error)
        names = set(re.findall(r"`([^`]+)`", listed[1] if listed else ""))
        start = f"{prefix} "
        others = {line.removeprefix(start) for line in self.released if line.startswith(start)}
        others = others.union(ALIASES.get(prefix, [])) - names
        return names | {name for name in others if not is_unknown(name, send(name))}

    def table(self, subject: str, send: Send, skip: frozenset[str] = frozenset()) -> Iterator[str]:
        """Describes a table and all that is inside it, but does not look into the keys `skip`."""

        def send_key(key: str, value: Any) -> str:
            return send({key: value})

        error = send_key(NONSENSE, 0)
        for key in self.names(f"{subject} has key", error, lambda key: send_key(key, NONSENSE)):
            yield f"{subject} has key {key}"
            if key not in skip:
                yield from self.value(f"{subject} {key}", partial(send_key, key))

    def value(self, subject: str, send: Send) -> Iterator[str]:
        """Describes a value if it is one of several names, a table, or a list of those."""
        error = send(NONSENSE)
        if is_unknown(NONSENSE, error, "(value|variant)"):
            names = self.names(f"{subject} may be", error, send)
            yield from (f"{subject} may be {name}" for name in names)
        elif "expected a table" in error:
            yield from self.table(subject, send)
        elif "expected a sequence" in error:
            yield from self.value(f"{subject}[]", lambda value: send([value]))
