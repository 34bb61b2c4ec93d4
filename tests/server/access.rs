//! Who is let in, and where the server listens.

use bevy_simloop::server::{ServerError, ServerPlugin, ServerSettings};
use serde_json::json;

use crate::program::{Served, refusal};

const PATHS: [&str; 6] = ["/", "/main.js", "/api/status", "/api/events", "/metrics", "/nothing"];
const PAUSE: &[u8] = br#"{"do":"pause"}"#;

#[test]
fn a_foreign_origin_is_refused() {
    let server = Served::empty(&[]);
    let http = server.http;
    let lookalike = format!("Origin: http://{}.example.test", http.0);
    for origin in
        ["Origin: http://example.test", "Origin: null", "Origin: http://127.0.0.1:1", &lookalike]
    {
        http.send("POST /api/command", &[origin], PAUSE).refused(403, "Origin");
        for path in PATHS {
            http.send(&format!("GET {path}"), &[origin], b"").refused(403, "Origin");
        }
    }
    http.send("GET /api/events", &["Sec-Fetch-Site: cross-site"], b"").refused(403, "Origin");
    assert_eq!(http.send("GET /", &["Sec-Fetch-Site: cross-site"], b"").status, 200);
    assert_eq!(http.status()["paused_by"], json!([]));
    http.send("POST /api/command", &[&format!("Origin: http://{}", http.0)], PAUSE).json();
}

#[test]
fn without_a_token_a_foreign_host_is_refused() {
    let server = Served::empty(&[]);
    let status = |host| server.http.send("GET /api/status", &[&format!("Host: {host}")], b"");
    for host in
        ["example.test", "localhost.example.test", "127.0.0.1.example.test", "a@localhost", ""]
    {
        status(host).refused(403, "Host");
    }
    for host in ["localhost", "LOCALHOST:9", "127.0.0.1:80", "[::1]:7878"] {
        status(host).json();
    }
}

#[test]
fn with_a_token_every_request_must_carry_it() {
    let server = Served::empty(&["--token", "s3+cret"]);
    let (http, bearer) = (server.http, "Authorization: Bearer s3+cret");
    for path in PATHS.into_iter().filter(|path| !["/", "/main.js"].contains(path)) {
        http.get(path).refused(401, "token");
        http.get(&format!("{path}?token=s3")).refused(401, "token");
        let longer = ["Authorization: Bearer s3+crets"];
        http.send(&format!("GET {path}"), &longer, b"").refused(401, "token");
    }
    http.send("POST /api/command", &[], PAUSE).refused(401, "token");
    http.send("POST /api/command", &[bearer, "Origin: null"], PAUSE).refused(403, "Origin");
    let status = http.send("GET /api/status", &[bearer, "Host: example.test"], b"").json();
    assert_eq!(status["paused_by"], json!([]));

    let page = http.get("/?token=s3%2Bcret");
    let cookie = page.head.lines().find_map(|it| it.strip_prefix("set-cookie: ")).unwrap();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Strict"));
    let cookie = format!("Cookie: a=b; {}", cookie.split(';').next().unwrap());
    http.send("GET /api/status", &[&cookie], b"").json();
    assert!(!server.log().contains("s3+cret"));
}

#[test]
fn without_the_token_the_page_comes_with_401_so_that_it_can_ask() {
    let server = Served::empty(&["--token", "right"]);
    let http = server.http;
    for path in ["/", "/?token=wrong"] {
        let page = http.get(path);
        assert_eq!((page.status, page.text()), (401, http.get("/?token=right").text()));
        assert!(page.head.contains("text/html") && !page.head.contains("set-cookie"));
    }
    for path in ["/main.js", "/frame.css", "/icon.svg"] {
        assert_eq!(http.get(path).status, 200);
        http.send(&format!("GET {path}"), &["Origin: null"], b"").refused(403, "Origin");
    }
    http.send("POST /", &[], PAUSE).refused(401, "token");
}

#[test]
fn a_token_opens_the_page_as_it_is_printed_or_pasted() {
    for token in ["q+r/s+t==", "100%41", "this&that"] {
        let mut server = Served::empty(&["--token", token]);
        let printed = server.next_line();
        let path = printed.strip_prefix(&format!("open http://{}", server.http.0)).unwrap();
        assert_eq!(server.http.get(path).status, 200, "{printed}");
        assert_eq!(server.http.get(&format!("/?token={token}")).status, 200, "{token}");
        assert_eq!(server.http.get(&format!("/?token={token}+")).status, 401, "{token}");
    }
}

#[test]
fn only_loopback_needs_no_token() {
    assert!(ServerSettings::default().listen.ip().is_loopback());
    // The refusal comes before anything is bound.
    let mut settings = ServerSettings::default();
    settings.listen = ([0, 0, 0, 0], 0).into();
    assert!(matches!(ServerPlugin::bind(settings), Err(ServerError::NeedsToken(_))));
    assert!(
        refusal(&["--listen", "127.0.0.1:0", "--token", ""]).contains("a token is one or more")
    );
}

#[test]
fn a_port_in_use_is_a_clear_error() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let said = refusal(&["--listen", &address]);
    assert!(said.starts_with(&format!("error: cannot listen on {address}: ")), "{said}");
}

#[test]
fn the_page_has_all_its_files_and_no_path_reaches_the_disk() {
    let server = Served::empty(&[]);
    assert!(server.http.get("/").head.contains("content-security-policy: default-src 'self'"));
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/server/dashboard");
    for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap().replace("index.html", "");
        let served = server.http.get(&format!("/{name}"));
        assert_eq!(served.text(), std::fs::read_to_string(file.path()).unwrap());
    }
    for path in ["/world.toml", "/../world.toml", "/%2e%2e/world.toml"] {
        server.http.get(path).refused(404, "no route");
    }
}
