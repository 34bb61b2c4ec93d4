"""Describes a JSON value by the path and the type of everything in it."""

from collections.abc import Iterator
from typing import Any

# Whether these are null depends on timing, so only their presence is listed.
SOMETIMES_NULL = {"limited_by", "stalled", "busy_in", "slack", "min_slack", "phase", "progress"}
TYPES = {bool: "a boolean", int: "a number", float: "a number", str: "a text", list: "a list"}


def describe(subject: str, value: Any, path: str = "") -> Iterator[str]:
    if value is None or path.rpartition(".")[2] in SOMETIMES_NULL:
        yield f"{subject} has {path}"
    elif isinstance(value, dict):
        if path and not value:
            yield f"{subject} has {path}"
        for key, inner in value.items():
            yield from describe(subject, inner, f"{path}.{key}" if path else key)
    else:
        kind = TYPES[type(value)]
        yield f"{subject} has {path}, {kind}" if path else f"{subject} is {kind}"
        for item in value if isinstance(value, list) else []:
            yield from describe(subject, item, f"{path}[]")
