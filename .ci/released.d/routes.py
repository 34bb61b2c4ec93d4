"""The HTTP routes, with their methods, query parameters, request keys and ways to give a token."""

from collections.abc import Iterator
from urllib.parse import urlencode

from keys import NONSENSE, Prober
from product import Product
from server import TOKEN, Server, serve

# A server cannot be asked for its routes, so they are named here, each with a good query.
GETS: dict[str, dict[str, str | int]] = {
    "/": {},
    "/api/status": {},
    "/api/profile": {},
    "/api/events": {},
    "/api/saves": {},
    "/api/history": {},
    "/api/trend": dict(reading="/gas/total_moles"),
    "/api/search": dict(name="sensor", limit=1),
    "/api/maps": {},
    "/api/map": dict(view="station", layer="pressure", deck=0, left=0, top=0, right=2, bottom=2),
    "/api/cell": dict(view="station", x=1, y=1, deck=0, limit=1, first=1),
    "/metrics": {},
}
POSTS = {"/api/command": {"do": "pause"}, "/api/inspect": {}}


def read(product: Product, released: set[str]) -> set[str]:
    with serve(product) as server:
        lines = set(describe_access(server))
        for path, query in GETS.items():
            lines |= set(describe_get(server, path, query))
        for path, body in POSTS.items():
            answer = server.request("POST", path, body)
            lines.add(f"POST {path} gives {answer.status}, {answer.headers.get_content_type()}")
        lines |= set(
            Prober(released).table(
                "POST /api/inspect", lambda request: server.refusal("/api/inspect", request)
            )
        )
        for case, answer in {
            "an unknown route": server.request("GET", f"/{NONSENSE}"),
            "a wrong method": server.request("GET", "/api/command"),
            "a refused command": server.request("POST", "/api/command", {"do": NONSENSE}),
            "no token": server.request("GET", "/api/status", headers={}),
        }.items():
            if answer.body.startswith(b'{"error":'):
                lines.add(f"{case} gives {answer.status}, with the key error")
    return lines


def describe_get(server: Server, path: str, query: dict[str, str | int]) -> Iterator[str]:
    def status(parameters: dict[str, str | int]) -> int:
        return server.request("GET", f"{path}?{urlencode(parameters)}").status

    answer = server.request("GET", f"{path}?{urlencode(query)}")
    yield f"GET {path} gives {answer.status}, {answer.headers.get_content_type()}"
    for name in query:
        # An unknown parameter is ignored, so one that is read shows by refusing nonsense.
        if status({**query, name: NONSENSE}) == 400:
            yield f"GET {path} reads {name}"
        if status({key: value for key, value in query.items() if key != name}) == 200:
            yield f"GET {path} can do without {name}"


def describe_access(server: Server) -> Iterator[str]:
    page = server.request("GET", f"/?token={TOKEN}", headers={})
    cookie = page.headers.get("Set-Cookie", "").partition(";")[0]
    for way, answer in {
        "a bearer header": server.request("GET", "/api/status"),
        "the query": server.request("GET", f"/api/status?token={TOKEN}", headers={}),
        "the page's cookie": server.request("GET", "/api/status", headers={"Cookie": cookie}),
    }.items():
        if answer.status == 200:
            yield f"the token may be in {way}"
