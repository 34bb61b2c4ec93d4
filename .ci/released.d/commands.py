"""The commands with their keys and replies, and the words of the console."""

import json
import re
from collections.abc import Iterator

import shapes
from keys import Prober
from product import RELEASED, Product
from server import FLAGS, PAUSED_WORLD, Server, serve

# Their keys are those of a kind of thing, which the listing of scenario keys has.
OPEN_COMMANDS = {"spawn", "set"}
CONSOLE_WORDS = {"help", "status", "inspect"}
CONSOLE_LINES = [
    "# a comment",
    "status",
    "status json",
    "inspect SimClock TickCounter",
    'inspect {"limit": 1}',
    "speed 4",
    "step count=1",
    'set-tile at=1,1 tile="."',
    'add-gas at=[1, 1] moles={"co2": 1}',
    "spawn sensor probe at=1,1",
    '{"do": "pause"}',
]


def read(product: Product, released: set[str]) -> set[str]:
    help_text = product.output("serve", *PAUSED_WORLD, *FLAGS, stdin="help\nquit\n")
    words = dict(re.findall(r"^  (\S+) *(.*)", help_text, re.MULTILINE))
    lines = set(describe_console(product, words))
    with serve(product) as server:
        for name in words.keys() - CONSOLE_WORDS - OPEN_COMMANDS:
            lines |= set(describe_keys(server, Prober(released), name))
    with serve(product) as server:
        return lines | set(send_examples(server))


def describe_console(product: Product, words: dict[str, str]) -> Iterator[str]:
    for word, help_line in words.items():
        yield f"console has word {word}"
        # Values that are typed without `key=` take the keys that the line of help starts with.
        keys = help_line.partition(":")[0].split(",") if ":" in help_line else []
        for position, key in enumerate(map(str.strip, keys), start=1):
            if not key.isidentifier():
                break
            yield f"console {word} takes {key} as value {position}"
    for line in CONSOLE_LINES:
        result = product.run("serve", *PAUSED_WORLD, *FLAGS, stdin=f"{line}\nquit\n")
        if result.returncode == 0 and "error:" not in result.stderr:
            yield f"console accepts {line}"


def describe_keys(server: Server, prober: Prober, name: str) -> Iterator[str]:
    lines = prober.table(
        f"command {name}",
        lambda keys: server.refusal("/api/command", {**keys, "do": name}),
        skip=frozenset({"do"}),
    )
    # A listed key may be tried by itself, and `do` by itself would carry the command out.
    return (line for line in lines if not line.endswith(" has key do"))


def send_examples(server: Server) -> Iterator[str]:
    """An example fails if a key has become required or has changed its type."""
    for line in (RELEASED / "commands.jsonl").read_text(encoding="utf-8").splitlines():
        command = json.loads(line)
        reply = server.fetch("/api/command", command).json()
        yield f"command {command['do']} accepts {line}"
        yield from shapes.describe(f"command {command['do']} reply", reply)
