//! Who is let in. Every request passes here first, whatever its path.
//!
//! A web page on another site can make a browser send requests to loopback. It gives itself away
//! by its `Origin`, or, if it has pointed its own name at this machine, by the `Host`.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use super::routes::error;

/// The page may load nothing from elsewhere, run no inline script, and stand in no frame.
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) struct Access {
    token: Option<String>,
    /// Browsers share cookies between ports, so each server names its own.
    cookie: String,
}

impl Access {
    pub(super) fn new(token: Option<String>, port: u16) -> Self {
        Self { token, cookie: format!("simloop_{port}=") }
    }

    /// Returns the cookie to set, if the token came in the page's address.
    fn admit(&self, request: &Request) -> Result<Option<String>, (StatusCode, &'static str)> {
        let all = |name| request.headers().get_all(name).iter().map(|it| it.to_str().unwrap_or(""));
        let host = all("host").next().unwrap_or("");
        let is_own = |origin: &str| {
            let named = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            named.is_some_and(|named| named.eq_ignore_ascii_case(host))
        };
        let is_page = request.uri().path() == "/";
        // Images and the like are fetched without an `Origin`. A link to the page is harmless.
        let embedded = !is_page && all("sec-fetch-site").any(|it| it.ends_with("-site"));
        if embedded || !all("origin").all(is_own) {
            return Err((StatusCode::FORBIDDEN, "requests with a foreign `Origin` are refused"));
        }
        let Some(token) = &self.token else {
            let refusal = "without a token, requests with a foreign `Host` are refused";
            return all("host")
                .all(is_loopback)
                .then_some(None)
                .ok_or((StatusCode::FORBIDDEN, refusal));
        };

        let is_token = |given: &str| bool::from(given.as_bytes().ct_eq(token.as_bytes()));
        let query = Query::<HashMap<String, String>>::try_from_uri(request.uri());
        if query.is_ok_and(|query| query.get("token").is_some_and(|it| is_token(it))) {
            let cookie = || format!("{}{token}; Path=/; HttpOnly; SameSite=Strict", self.cookie);
            return Ok(is_page.then(cookie));
        }
        let bearers = (all("authorization").filter_map(|it| it.split_once(' ')))
            .filter_map(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer").then_some(given));
        let cookies = all("cookie").flat_map(|it| it.split(';'));
        let cookies = cookies.filter_map(|it| it.trim().strip_prefix(&self.cookie));
        let refusal = "send the token as `Authorization: Bearer TOKEN`, or open `/?token=TOKEN`";
        let carried = bearers.chain(cookies).any(|given| is_token(given.trim()));
        carried.then_some(None).ok_or((StatusCode::UNAUTHORIZED, refusal))
    }
}

/// Any port will do, since a tunnel may have changed it.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        let by_number = name.parse::<IpAddr>().is_ok_and(|it| it.to_canonical().is_loopback());
        !host.contains('@') && (by_number || name.eq_ignore_ascii_case("localhost"))
    })
}

pub(super) async fn guard(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut response, cookie) = match access.admit(&request) {
        Ok(cookie) => (next.run(request).await, cookie),
        Err((status, cause)) => (error(status, cause), None),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    let headers = response.headers_mut();
    headers.extend(cookie.and_then(|it| Some((header::SET_COOKIE, it.try_into().ok()?))));
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}
