"""The keys of all that the program prints, writes and serves for other programs to read."""

import json
import zlib
from collections.abc import Iterator
from typing import Any

import shapes
from product import RELEASED, WORLD, Product, scratch_folder
from server import Server, serve_with_fault, serve_with_follower

QUERIES = ["/api/trend?reading=/gas/total_moles", "/api/search?name=sensor"]


def read(product: Product, _: set[str]) -> set[str]:
    with serve_with_fault(product) as server:
        served = {*describe_answers(server), *describe_maps(server)}
    tools = [describe_runs, describe_bench, describe_diff, describe_sweep, describe_lockstep]
    return served.union(*(describe(product) for describe in tools))


def describe_report(subject: str, report: dict[str, Any]) -> Iterator[str]:
    """Things are listed by their kind, since their names are the scenario's own."""
    for readings in report.pop("things", {}).values():
        yield from shapes.describe(subject, readings, f"things.<{readings.get('kind')}>")
    yield from shapes.describe(subject, report)


def describe_runs(product: Product) -> Iterator[str]:
    with scratch_folder() as folder:
        table = folder / "readings.csv"
        report = product.output("run", WORLD, "--json", "--profile", "--csv", table)
        yield from describe_report("run", json.loads(report))
        columns = table.read_text(encoding="utf-8").splitlines()[0].split(",")
    yield from (f"run --csv has column {name}" for name in columns if is_sample_column(name))
    paths = product.output("paths", RELEASED / "streets.map", RELEASED / "streets.scen", "--json")
    yield from shapes.describe("paths", json.loads(paths))
    # `verify` has no JSON, so scripts read its lines.
    for line in product.output("verify", WORLD, "--ticks", "1", "--threads", "2").splitlines():
        if line.startswith("same "):
            yield f"verify prints {' '.join(line.split())}"


def describe_bench(product: Product) -> Iterator[str]:
    words = ["bench", str(WORLD), "--json", "--repeats", "3", "--threads", "1"]
    with scratch_folder() as folder:
        (folder / "before.json").write_text(product.output(*words), encoding="utf-8")
        # A slowdown gives the status 1, and the same keys.
        result = product.run(*words, "--against", folder / "before.json")
    yield from shapes.describe("bench", json.loads(result.stdout))


def describe_diff(product: Product) -> Iterator[str]:
    with scratch_folder() as folder:
        saves = [folder / f"{ticks}.simsave" for ticks in (0, 1)]
        for save in saves:
            product.output("run", WORLD, "--ticks", save.stem, "--save", save)
        result = product.run("diff", *saves, "--json")
    yield f"diff exits with {result.returncode} on a difference"
    report = json.loads(result.stdout)
    # The values that differ are the saved types' own.
    for part in report["parts"]:
        part["changes"] = [{**change, "a": None, "b": None} for change in part["changes"]]
    yield from shapes.describe("diff", report)


def describe_sweep(product: Product) -> Iterator[str]:
    with scratch_folder() as folder:
        table = folder / "rows.csv"
        summary = product.output("sweep", RELEASED / "sweep.toml", "--out", table, "--json")
        yield f"sweep has the columns {table.read_text(encoding='utf-8').splitlines()[0]}"
    yield from shapes.describe("sweep", json.loads(summary))


def describe_lockstep(product: Product) -> Iterator[str]:
    with serve_with_follower(product) as (host, follower):
        for side, server in {"host": host, "follower": follower}.items():
            status = server.fetch("/api/status").json()["lockstep"]
            yield from shapes.describe(f"/api/status of a {side}", status, "lockstep")


def is_sample_column(name: str) -> bool:
    """The columns of things repeat the report's keys, so one thing's show how they are named."""
    return "." not in name or name.startswith("things.sensor.")


def describe_answers(server: Server) -> Iterator[str]:
    yield from describe_report("/api/status", server.fetch("/api/status").json())
    for route in ("/api/profile", "/api/saves", "/api/history", *QUERIES):
        yield from shapes.describe(route.partition("?")[0], server.fetch(route).json())
    event = json.loads(server.fetch("/api/events").body.removeprefix(b"data:"))
    yield from (f"/api/events has {key}" for key in event)
    snapshot = server.fetch("/api/inspect", {"types": ["SimClock", "Place"]}).json()
    yield from shapes.describe("/api/inspect", without_types(snapshot))


def describe_maps(server: Server) -> Iterator[str]:
    views = server.fetch("/api/maps").json()
    yield from shapes.describe("/api/maps", views)
    for view in views:
        name = view["name"]
        yield from (f"/api/maps has view {name}, layer {layer['name']}" for layer in view["layers"])
        picture = zlib.decompress(server.fetch(f"/api/map?view={name}").body)
        yield from shapes.describe(f"/api/map of {name}", json.loads(picture.partition(b"\n")[0]))
    for view in ("station", "city"):
        cell = server.fetch(f"/api/cell?view={view}&x=1&y=1").json()
        yield from shapes.describe(f"/api/cell of {view}", without_types(cell))


def without_types(value: Any) -> Any:
    """Empties the reflected components and resources, which show the private fields of types."""
    if isinstance(value, list):
        return [without_types(item) for item in value]
    if not isinstance(value, dict):
        return value
    reflected = ("components", "resources")
    return {key: {} if key in reflected else without_types(inner) for key, inner in value.items()}
