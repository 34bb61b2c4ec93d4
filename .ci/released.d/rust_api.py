"""The library's public API, from rustdoc's JSON, and its features and public dependencies."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from product import ROOT, Product, Unreadable, scratch_folder
from rust_items import describe, describe_impl, feature_gate, look_up
from rust_types import Json, Writer

CRATE = "bevy_simloop"
# The versions of rustdoc's JSON that these scripts are known to read. Rust 1.95 writes 57.
KNOWN_FORMATS = {57}


def read(_: Product, released: set[str]) -> set[str]:
    document = document_crate()
    exports = list(find_exports(document, document["root"], ""))
    own_exports = [export for export in exports if str(export[1]) in document["index"]]
    writer = Writer(document, choose_paths(own_exports, released))
    lines = set()
    for path, item_id, gate in exports:
        if path != writer.public_paths.get(item_id):
            lines.add(f"use {path} = {exported_name(writer, item_id)}{gate}")
            continue
        declaration, *facts = describe(writer, path, look_up(writer, [item_id])[0])
        lines |= {declaration + gate, *facts}
    for item in document["index"].values():
        if "impl" in item["inner"] and item["crate_id"] == 0:
            lines |= set(describe_impl(writer, item))
    return lines | set(describe_package(writer.crates_seen))


def cargo(*words: str, **variables: str) -> str:
    environment = {**os.environ, **variables}
    result = subprocess.run(
        ["cargo", *words], cwd=ROOT, env=environment, capture_output=True, encoding="utf-8"
    )
    if result.returncode != 0:
        raise Unreadable(f"`cargo {words[0]}` failed:\n{result.stderr.strip()}")
    return result.stdout


def document_crate() -> Json:
    with scratch_folder() as folder:
        # The folder is an argument, so cargo sees a new command and never takes the docs as fresh.
        words = ["rustdoc", "--locked", "--lib", "--all-features", "--", f"--json-into={folder}"]
        cargo(*words, RUSTDOC=str(Path(__file__).with_name("rustdoc")))
        document = json.loads((folder / f"{CRATE}.json").read_bytes())
    if document["format_version"] not in KNOWN_FORMATS:
        raise Unreadable(
            f"this toolchain's rustdoc writes JSON of format {document['format_version']}, and "
            f"only {sorted(KNOWN_FORMATS)} is known. Use Rust 1.95, or add the format to "
            "KNOWN_FORMATS in .ci/released.d/rust_api.py and adapt the scripts until an unchanged "
            "crate passes."
        )
    return document


def find_exports(document: Json, module_id: int, prefix: str) -> Iterator[tuple[str, int, str]]:
    """Each public path below a module, with its item and the feature that its `use` needs."""
    index = document["index"]
    for item_id in index[str(module_id)]["inner"]["module"]["items"]:
        item = index[str(item_id)]
        name, gate = item["name"], ""
        if use := item["inner"].get("use"):
            if use["is_glob"]:
                raise Unreadable(f"`pub use {use['source']}::*` must name each export instead")
            name, item_id, gate = use["name"], use["id"], feature_gate(item)
        yield prefix + name, item_id, gate
        if "module" in index.get(str(item_id), {}).get("inner", {}):
            yield from find_exports(document, item_id, f"{prefix}{name}::")


def choose_paths(exports: list[tuple[str, int, str]], released: set[str]) -> dict[int, str]:
    """Names each of the crate's items by one of its public paths.

    A path that the listing declares comes first, so that a new re-export renames nothing.
    """
    declarations = (re.match(r"(?!use |impl )\w+ (\w+(?:::\w+)*)", line) for line in released)
    declared = {found[1] for found in declarations if found}

    def rank(export: tuple[str, int, str]) -> tuple[bool, bool, int, str]:
        path = export[0]
        return path not in declared, "prelude::" in path, path.count("::"), path

    return {item_id: path for path, item_id, _ in sorted(exports, key=rank, reverse=True)}


def exported_name(writer: Writer, item_id: int) -> str:
    summary = writer.document["paths"].get(str(item_id), {})
    if summary.get("kind") == "module" and summary["crate_id"] != 0:
        writer.crates_seen.add(summary["path"][0])
        return "::".join(summary["path"])
    return writer.item_name(item_id)


def describe_package(public_crates: set[str]) -> Iterator[str]:
    packages = json.loads(cargo("metadata", "--no-deps", "--format-version=1"))["packages"]
    package = next(package for package in packages if package["name"] == CRATE)
    features = package["features"]
    for feature in features:
        yield f"feature {feature}"
        enabled = [feature]
        for known in enabled:
            enabled += [
                name for name in features[known] if name in features and name not in enabled
            ]
        yield from (f"feature {feature} enables {name}" for name in enabled[1:])
    # A program's own `World` is ours only while both ask for compatible versions of Bevy.
    for dependency in package["dependencies"]:
        if dependency["kind"] is None and dependency["name"].replace("-", "_") in public_crates:
            series = re.search(r"(0\.)*\d+", dependency["req"])
            yield f"dependency {dependency['name']} {series[0] if series else dependency['req']}"
