"""Writes the types and generics of rustdoc's JSON as text that only a public change can alter.

The crate's own types go by their public paths, and generic parameters by their position. Another
crate's types go by that crate and their name, since its private modules move too.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from product import Unreadable

Json = Any
PRIVATE = "{private}"
# Which `Result` a signature names depends on its file's imports. These are their default errors.
RESULT_ALIASES = {"bevy_ecs::Result": "bevy_ecs::BevyError", "std::io::Result": "std::io::Error"}


def tagged(value: Json) -> tuple[str, Json]:
    """The variant and the content of one of rustdoc's enums."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def angled(parts: list[str]) -> str:
    return f"<{', '.join(parts)}>" if parts else ""


@dataclass(frozen=True)
class Writer:
    """It knows the names in one scope. `within` gives the writer for a scope inside that."""

    document: Json
    public_paths: dict[int, str]
    # The other crates whose items it has written.
    crates_seen: set[str] = field(default_factory=set)
    parameters: dict[str, str] = field(default_factory=dict)
    self_type: str = ""

    def within(self, params: list[Json]) -> "Writer":
        names = dict(self.parameters)
        for param in named(params):
            mark = "'l" if "lifetime" in param["kind"] else "T"
            count = sum(name.startswith(mark) for name in names.values())
            names[param["name"]] = f"{mark}{count + 1}"
        return replace(self, parameters=names)

    def parameter(self, name: str) -> str:
        return self.parameters.get(name, name)

    def item_name(self, item_id: int) -> str:
        if item_id in self.public_paths:
            return self.public_paths[item_id]
        summary = self.document["paths"].get(str(item_id))
        if summary is None or summary["crate_id"] == 0:
            return PRIVATE
        crate, *modules, name = summary["path"]
        if crate in ("std", "core", "alloc"):
            # The standard library has several types called `Error`, `Result` and `Iter`.
            return "::".join(["std", *modules[:1], name])
        crate = crate.replace("serde_core", "serde")
        self.crates_seen.add(crate)
        return f"{crate}::{name}"

    def path(self, path: Json) -> str:
        name = self.item_name(path["id"])
        if name == PRIVATE:
            return name
        if name in RESULT_ALIASES:
            given = path["args"]["angle_bracketed"]["args"] if path["args"] else []
            defaults = ["()", RESULT_ALIASES[name]][len(given) :]
            return "std::result::Result" + angled([*map(self.term, given), *defaults])
        alias = self.document["index"].get(str(path["id"]), {}).get("inner", {}).get("type_alias")
        if alias and not alias["generics"]["params"]:
            return self.type(alias["type"])
        written = name + self.arguments(path["args"])
        return "Self" if written == self.self_type else written

    def arguments(self, arguments: Json) -> str:
        if arguments is None:
            return ""
        kind, content = tagged(arguments)
        if kind == "parenthesized":
            return self.call(content["inputs"], content["output"])
        written = [self.term(argument) for argument in content["args"]]
        written += sorted(self.constraint(constraint) for constraint in content["constraints"])
        return angled([argument for argument in written if argument != "'_"])

    def term(self, term: Json) -> str:
        kind, content = tagged(term)
        if kind == "type":
            return self.type(content)
        return self.parameter(content if kind == "lifetime" else content["expr"])

    def constraint(self, constraint: Json) -> str:
        kind, content = tagged(constraint["binding"])
        name: str = constraint["name"] + self.arguments(constraint["args"])
        if kind == "equality":
            return f"{name} = {self.term(content)}"
        return f"{name}: {self.sum(content)}"

    def call(self, inputs: list[Json], output: Json, is_method: bool = False) -> str:
        result = "" if output is None else f" -> {self.type(output)}"
        return f"({'self: ' * is_method}{', '.join(map(self.type, inputs))}){result}"

    def type(self, type_: Json) -> str:
        kind, content = tagged(type_)
        match kind:
            case "resolved_path":
                return self.path(content)
            case "generic" | "primitive":
                return self.parameter(content)
            case "tuple":
                return f"({', '.join(map(self.type, content))}{',' * (len(content) == 1)})"
            case "slice":
                return f"[{self.type(content)}]"
            case "array":
                return f"[{self.type(content['type'])}; {self.parameter(content['len'])}]"
            case "borrowed_ref":
                lifetime = self.parameter(content["lifetime"] or "'_")
                marks = f"{lifetime} " * (lifetime != "'_") + "mut " * content["is_mutable"]
                return f"&{marks}{self.type(content['type'])}"
            case "raw_pointer":
                return (
                    f"*{'mut' if content['is_mutable'] else 'const'} {self.type(content['type'])}"
                )
            case "impl_trait":
                return f"impl {self.sum(content)}"
            case "dyn_trait":
                parts = [self.trait_bound(bound) for bound in content["traits"]]
                parts += [self.parameter(content["lifetime"])] if content["lifetime"] else []
                return f"dyn {' + '.join(sorted(parts))}"
            case "function_pointer":
                inputs = [input_type for _, input_type in content["sig"]["inputs"]]
                call = self.within(content["generic_params"]).call(inputs, content["sig"]["output"])
                return f"{'unsafe ' * content['header']['is_unsafe']}fn{call}"
            case "qualified_path":
                trait = f" as {self.path(content['trait'])}" if content["trait"] else ""
                name = content["name"] + self.arguments(content["args"])
                return f"<{self.type(content['self_type'])}{trait}>::{name}"
        raise Unreadable(f"rust_types.py cannot yet write a type of the kind `{kind}`")

    def trait_bound(self, bound: Json) -> str:
        maybe = "?" if bound.get("modifier") == "maybe" else ""
        return maybe + self.within(bound["generic_params"]).path(bound["trait"])

    def bound(self, bound: Json) -> str:
        kind, content = tagged(bound)
        if kind == "trait_bound":
            return self.trait_bound(content)
        if kind == "outlives":
            return self.parameter(content)
        return f"use<{', '.join(sorted(self.parameter(tagged(name)[1]) for name in content))}>"

    def sum(self, bounds: list[Json]) -> str:
        return " + ".join(sorted(map(self.bound, bounds)))

    def declared(self, generics: Json) -> str:
        """The parameters with their defaults. Their bounds are left to `where`."""
        written = []
        for param in named(generics["params"]):
            kind, content = tagged(param["kind"])
            text = self.parameter(param["name"])
            if kind == "const":
                text = f"const {text}: {self.type(content['type'])}"
            if default := content.get("default"):
                text += f" = {self.type(default) if kind == 'type' else default}"
            written.append(text)
        return angled(written)

    def where(self, generics: Json) -> str:
        """All bounds in one order, wherever the source has put them."""
        bounds: set[tuple[str, str]] = set()
        for param in named(generics["params"]):
            name, content = self.parameter(param["name"]), tagged(param["kind"])[1]
            bounds |= {(name, self.bound(bound)) for bound in content.get("bounds", [])}
            bounds |= {(name, self.parameter(other)) for other in content.get("outlives", [])}
        for predicate in generics["where_predicates"]:
            kind, content = tagged(predicate)
            if kind == "bound_predicate":
                inner = self.within(content["generic_params"])
                bounds |= {(inner.type(content["type"]), inner.bound(b)) for b in content["bounds"]}
            else:
                name = self.parameter(content["lifetime"])
                bounds |= {(name, self.parameter(other)) for other in content["outlives"]}
        clauses = [f"{subject}: {bound}" for subject, bound in sorted(bounds)]
        return f" where {', '.join(clauses)}" if clauses else ""


def named(params: list[Json]) -> list[Json]:
    """Leaves out the parameters that the compiler makes up for `impl Trait` arguments."""
    return [param for param in params if not tagged(param["kind"])[1].get("is_synthetic")]
