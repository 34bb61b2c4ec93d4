"""The lines that describe each public item of rustdoc's JSON."""

import re
from collections.abc import Iterator
from dataclasses import replace

from listing import requires_at_most
from product import Unreadable
from rust_types import PRIVATE, Json, Writer, tagged

# The first three are unstable, and `Drop` cannot be called. Bevy derives the last for every system
# parameter, under conditions that spell out its private fields.
UNLISTED_TRAITS = {"Freeze", "UnsafeUnpin", "TrivialClone", "Drop", "ReadOnlySystemParam"}


def look_up(writer: Writer, ids: list[int | None]) -> list[Json]:
    """The items that are public. Rustdoc has left the others out."""
    index = writer.document["index"]
    return [index[str(item_id)] for item_id in ids if str(item_id) in index]


def feature_gate(item: Json) -> str:
    attributes = [tagged(attribute)[1] for attribute in item["attrs"]]
    conditions = " ".join(text for text in attributes if "CfgTrace" in str(text))
    features = sorted(set(re.findall(r'Some\("([^"]+)"\)', conditions)))
    return f" (feature {', '.join(features)})" if features else ""


def describe(writer: Writer, path: str, item: Json) -> Iterator[str]:
    """The first line declares the item, as `KIND PATH...`."""
    kind, content = tagged(item["inner"])
    generics = content.get("generics", {"params": [], "where_predicates": []})
    writer = writer.within(generics["params"])
    name = path + writer.declared(generics)
    end = writer.where(generics) + feature_gate(item)
    match kind:
        case "module":
            yield f"mod {name}{end}"
        case "constant" | "assoc_const":
            yield f"const {name}: {writer.type(content['type'])}{end}"
        case "static":
            yield f"static {name}: {writer.type(content['type'])}{end}"
        case "type_alias":
            yield f"type {name} = {writer.type(content['type'])}{end}"
        case "assoc_type":
            yield f"type {name}: {writer.sum(content['bounds']) or 'any'}{end}"
        case "function":
            inputs = [input_type for _, input_type in content["sig"]["inputs"]]
            marks = [mark for mark in ("unsafe", "async") if content["header"][f"is_{mark}"]]
            is_method = any(input_name == "self" for input_name, _ in content["sig"]["inputs"])
            call = writer.call(inputs, content["sig"]["output"], is_method)
            yield f"fn {name}{call}{end}" + "".join(f" ({mark})" for mark in marks)
            if content["header"]["is_const"]:
                yield f"fn {path} is const"
        case "struct":
            yield f"struct {name}{end}"
            yield from fields(writer, f"struct {path}", item)
        case "enum":
            yield f"enum {name}{end}"
            yield from variants(writer, path, item)
        case "trait":
            yield f"trait {name}: {writer.sum(content['bounds']) or 'any'}{end}"
            yield from trait_items(writer, path, content)
        case _:
            raise Unreadable(f"rust_items.py cannot yet describe `{path}`, which is a {kind}")
    for attribute, representation in map(tagged, item["attrs"]):
        if attribute == "repr":
            yield f"{kind} {path} has repr({representation['int'] or representation['kind']})"


def fields(writer: Writer, subject: str, item: Json) -> Iterator[str]:
    """Describes the fields of a struct or a variant."""
    shape, content = tagged(tagged(item["inner"])[1]["kind"])
    if content is None:
        public, has_private = [], False
    elif shape == "tuple":
        public, has_private = look_up(writer, content), None in content
    else:
        public, has_private = look_up(writer, content["fields"]), content["has_stripped_fields"]
    for field in public:
        yield f"{subject} has field {field['name']}: {writer.type(field['inner']['struct_field'])}"
    # Users can build and match such a type in full, so even a new field would break them.
    if not has_private and "non_exhaustive" not in item["attrs"]:
        names = ", ".join(sorted(field["name"] for field in public))
        form = "a unit" if content is None else f"({names})" if shape == "tuple" else f"{{{names}}}"
        yield f"{subject} is exactly {form}"


def variants(writer: Writer, path: str, item: Json) -> Iterator[str]:
    content = item["inner"]["enum"]
    public = look_up(writer, content["variants"])
    can_be_cast = all(variant["inner"]["variant"]["kind"] == "plain" for variant in public)
    number = -1
    for variant in public:
        subject = f"variant {path}::{variant['name']}"
        yield subject + feature_gate(variant)
        yield from fields(writer, subject, variant)
        given = variant["inner"]["variant"]["discriminant"]
        number = int(given["value"]) if given else number + 1
        if can_be_cast:
            yield f"{subject} casts to {number}"
    if not content["has_stripped_variants"] and "non_exhaustive" not in item["attrs"]:
        yield f"enum {path} is exactly {{{', '.join(sorted(v['name'] for v in public))}}}"


def trait_items(writer: Writer, path: str, trait: Json) -> Iterator[str]:
    required = ["unsafe"] if trait["is_unsafe"] else []
    for item in look_up(writer, trait["items"]):
        yield from describe(writer, f"{path}::{item['name']}", item)
        kind, content = tagged(item["inner"])
        default = {"function": "has_body", "assoc_const": "value", "assoc_type": "type"}[kind]
        if not content[default]:
            required.append(item["name"])
    # Nobody else can implement a trait that has a private supertrait, so it may require more.
    if PRIVATE not in map(writer.bound, trait["bounds"]):
        yield requires_at_most(f"trait {path}", required)
    if trait["is_dyn_compatible"]:
        yield f"trait {path} is dyn compatible"


def describe_impl(writer: Writer, item: Json) -> Iterator[str]:
    impl = item["inner"]["impl"]
    # Rustdoc repeats each blanket impl for every type that it covers.
    if impl["blanket_impl"] or impl["is_negative"]:
        return
    writer = writer.within(impl["generics"]["params"])
    target, end = writer.type(impl["for"]), writer.where(impl["generics"]) + feature_gate(item)
    trait = writer.path(impl["trait"]) if impl["trait"] else ""
    if PRIVATE in trait + target or trait.rpartition("::")[2] in UNLISTED_TRAITS:
        return
    members = look_up(writer, impl["items"])
    if not trait:
        writer = replace(writer, self_type=target)
        for member in members:
            declaration, *facts = describe(writer, f"{target}::{member['name']}", member)
            yield declaration + (f" in an impl{end}" if end else "")
            yield from facts
        return
    # The conditions of an auto trait follow from the fields, and may name private types.
    if impl["is_synthetic"] and PRIVATE in end:
        end = ""
    yield f"impl {target}: {trait}{end}"
    for member in members:
        if associated := member["inner"].get("assoc_type"):
            value = writer.within(associated["generics"]["params"]).type(associated["type"])
            if PRIVATE not in value:
                yield f"impl {target}: {trait} has {member['name']} = {value}"
