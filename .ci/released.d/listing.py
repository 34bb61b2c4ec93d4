"""A listing is a sorted text file with one fact on each line, so that an addition changes none."""

import difflib
from collections.abc import Iterable
from pathlib import Path

# What follows these words is a list that may shrink but not grow, such as the methods that an
# implementation of a trait must have.
AT_MOST = " requires at most: "


def load(path: Path) -> set[str]:
    return set(path.read_text(encoding="utf-8").splitlines())


def store(path: Path, lines: set[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")


def requires_at_most(subject: str, names: Iterable[str]) -> str:
    return f"{subject}{AT_MOST}[{', '.join(sorted(names))}]"


def split_requirement(line: str) -> tuple[str, set[str]]:
    subject, _, names = line.partition(AT_MOST)
    return subject, set(names.strip("[]").split(", ")) - {""}


def broken(released: set[str], current: set[str]) -> list[str]:
    """The released lines that no longer hold."""
    required = dict(split_requirement(line) for line in current if AT_MOST in line)

    def requires_less(line: str) -> bool:
        subject, names = split_requirement(line)
        return AT_MOST in line and subject in required and required[subject] <= names

    return sorted(line for line in released - current if not requires_less(line))


def explain(broken_lines: list[str], new_lines: set[str]) -> str:
    """Shows each broken line, and the new line that has most likely taken its place."""
    shown = []
    for line in broken_lines:
        shown.append(f"  - {line}")
        similar = difflib.get_close_matches(line, sorted(new_lines), n=1, cutoff=0.8)
        shown += [f"  + {new_line}" for new_line in similar]
    return "\n".join(shown)


def test_comparison() -> None:
    """Runs before every check, because a comparison that cannot fail would hide every break."""
    nothing, one, two = (requires_at_most("trait T", names) for names in ([], ["a"], ["a", "b"]))
    assert broken({"fn a()", "fn b()"}, {"fn a()"}) == ["fn b()"], "a removal must fail"
    assert broken({"fn a(u8)"}, {"fn a(u16)"}) == ["fn a(u8)"], "a change must fail"
    assert broken({"fn a()"}, {"fn a()", "fn b()"}) == [], "an addition must pass"
    assert broken({one}, {two}) == [one], "a new requirement must fail"
    assert broken({nothing}, {one}) == [nothing], "a first requirement must fail"
    assert broken({one}, set()) == [one], "a requirement whose subject is gone must fail"
    assert broken({two}, {one}) == [], "a dropped requirement must pass"
