"""The subcommands, flags and exit statuses of the program, from its help and by running it."""

import re
from collections.abc import Iterator

from listing import requires_at_most
from product import Product

# The help names these values only in prose, or not at all, so each is tried.
UNLISTED_VALUES = {"--log": ["off", "error", "warn", "info", "debug", "trace"], "--simd": ["on"]}
EXIT_CASES = {
    "success": "ticks = 0",
    "a failed expectation": 'expect = [{ tick = 0, value = "tick", equals = 1 }]',
    "bad input": "ticks = -1",
}


def read(product: Product, _: set[str]) -> set[str]:
    lines = set(describe(product, []))
    for flag, values in UNLISTED_VALUES.items():
        for value in values:
            if product.run(flag, value, "run", "--ticks", "0").returncode == 0:
                lines.add(f"simloop {flag} may be {value}")
    for case, scenario in EXIT_CASES.items():
        lines.add(f"simloop run exits with {product.run_scenario(scenario).returncode} on {case}")
    return lines


def describe(product: Product, words: list[str]) -> Iterator[str]:
    command = " ".join(["simloop", *words])
    text = product.output(*words, "-h")
    yield command
    # The usage line names what must be given outside of square brackets.
    usage = re.sub(r"\[.*?\]", "", text.partition("Usage:")[2].partition("\n")[0])
    required = re.findall(r"--[\w-]+", usage)
    position = 0
    for heading, entry in entries(text):
        if heading == "Commands":
            if (name := entry.split()[0]) != "help":
                yield from describe(product, [*words, name])
        elif flag := re.match(r"(?:(-\w), )?(--[\w-]+)( ?\[?=?<)?", entry):
            subject = f"{command} {flag[2]}"
            yield f"{subject} takes {'a' if flag[3] else 'no'} value"
            if flag[1]:
                yield f"{subject} is also {flag[1]}"
            yield from describe_values(subject, entry)
        else:
            position += 1
            yield f"{command} takes argument {position}"
            yield from describe_values(f"{command} argument {position}", entry)
            if entry.startswith("<"):
                required.append(f"argument {position}")
    yield requires_at_most(command, required)


def entries(help_text: str) -> Iterator[tuple[str, str]]:
    """Each subcommand, argument and flag on one line, with the heading that it is under."""
    for heading, block in re.findall(r"^(\w[\w ]*):\n((?: .*\n)+)", help_text, re.MULTILINE):
        # A line that is indented further than any flag continues the entry before it.
        for entry in re.sub(r"\n {7,}", " ", block).splitlines():
            yield heading, entry.strip()


def describe_values(subject: str, entry: str) -> Iterator[str]:
    # A default with a blank in it is prose, such as "the built-in demo", and may be reworded.
    for default in re.findall(r"\[default: (\S+)\]", entry):
        yield f"{subject} defaults to {default}"
    for values in re.findall(r"\[possible values: (.*?)\]", entry):
        yield from (f"{subject} may be {value}" for value in values.split(", "))
