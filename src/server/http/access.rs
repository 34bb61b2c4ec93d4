//! Who is let in. Every request passes here first, whatever its path.
//!
//! A web page on another site can make a browser send requests to loopback. It gives itself away
//! by its `Origin`, or, if it has pointed its own name at this machine, by the `Host`.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use subtle::ConstantTimeEq;

use super::page;
use super::routes::error;

/// The page may load nothing from elsewhere, run no inline script, and stand in no frame.
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) struct Access {
    token: Option<String>,
    /// The cookie's name, followed by `=`. Browsers share cookies between ports, so the name has
    /// the port in it.
    cookie: String,
    /// The dashboard's own files, and no other route.
    page: TowerToHyperService<Router>,
}

impl Access {
    pub(super) fn new(token: Option<String>, port: u16) -> Self {
        let page = TowerToHyperService::new(page::routes());
        Self { token, cookie: format!("simloop_{port}="), page }
    }

    /// Answers a request that lacks the token. The dashboard's files hold nothing of the world, and
    /// are served all the same, so that the page can ask for it.
    async fn answer_stranger(&self, request: Request, refusal: &str) -> Response {
        let is_page = request.uri().path() == "/";
        let Ok(mut response) = self.page.call(request).await;
        if !response.status().is_success() {
            return error(StatusCode::UNAUTHORIZED, refusal);
        }
        if is_page {
            *response.status_mut() = StatusCode::UNAUTHORIZED;
        }
        response
    }

    /// Lets a request in, or says why not. Returns the cookie to set, if the token came in the
    /// page's address.
    fn admit(&self, request: &Request) -> Result<Option<String>, (StatusCode, &'static str)> {
        let all =
            |name| request.headers().get_all(name).iter().map(|value| value.to_str().unwrap_or(""));
        let host = all("host").next().unwrap_or("");
        let is_own = |origin: &str| {
            let named = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            named.is_some_and(|named| named.eq_ignore_ascii_case(host))
        };
        let is_page = request.uri().path() == "/";
        // Images and the like are fetched without an `Origin`. A link to the page is harmless.
        let embedded = !is_page && all("sec-fetch-site").any(|site| site.ends_with("-site"));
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
        // A token has no blanks, so one that was decoded stands for a `+`. A token that was pasted
        // into the address as it is may also hold a `%` or a `&`.
        let decoded = query.ok().and_then(|query| Some(query.get("token")?.replace(' ', "+")));
        let pasted = request.uri().query().and_then(|query| query.strip_prefix("token="));
        if decoded.as_deref().into_iter().chain(pasted).any(is_token) {
            let cookie = || format!("{}{token}; Path=/; HttpOnly; SameSite=Strict", self.cookie);
            return Ok(is_page.then(cookie));
        }
        let bearers = (all("authorization").filter_map(|value| value.split_once(' ')))
            .filter_map(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer").then_some(given));
        let cookies = all("cookie").flat_map(|value| value.split(';'));
        let cookies = cookies.filter_map(|pair| pair.trim().strip_prefix(&self.cookie));
        let refusal = "send the token as `Authorization: Bearer TOKEN`, or open `/?token=TOKEN`";
        let carried = bearers.chain(cookies).any(|given| is_token(given.trim()));
        carried.then_some(None).ok_or((StatusCode::UNAUTHORIZED, refusal))
    }
}

/// Whether a `Host` header names loopback. Any port will do, since a tunnel may have changed it.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        let by_number =
            name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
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
        Err((StatusCode::UNAUTHORIZED, cause)) => {
            (access.answer_stranger(request, cause).await, None)
        }
        Err((status, cause)) => (error(status, cause), None),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    let headers = response.headers_mut();
    headers.extend(cookie.and_then(|cookie| Some((header::SET_COOKIE, cookie.try_into().ok()?))));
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
