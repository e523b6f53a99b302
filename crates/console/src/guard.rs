//! What every request must pass, and the headers of every response.

use std::net::IpAddr;

use axum::Extension;
use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Visitor;
use super::failure::{Failure, Result};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub(super) async fn guard(
    Extension(visitor): Extension<Visitor>,
    request: Request,
    next: Next,
) -> Response {
    let backend = &visitor.site.backend;
    let (is_kept_out, names) = (backend.keeps_out(&visitor.remote), backend.host_names());
    let is_from_console = request.headers().contains_key("x-requested-with");
    let mut response = match check(is_kept_out, &names, request.uri().path(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    // The page has a form for logging in. A challenge would put the browser's own dialog over it.
    if is_from_console {
        response.headers_mut().remove(header::WWW_AUTHENTICATE);
    }
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn check(is_kept_out: bool, host_names: &[String], path: &str, headers: &HeaderMap) -> Result<()> {
    let is_ours = |host| is_own_host(host, host_names);
    let is_foreign = |site: &HeaderValue| site == "cross-site" || site == "same-site";
    let reason = if is_kept_out {
        "Russet is in protected mode: it has no password, so it serves only its own machine. Set \
         'requirepass', or, if the network is trusted, 'protected-mode no'."
    // Load balancers' checks often name no host, which a browser always does.
    } else if !headers.get_all(header::HOST).iter().all(is_ours) {
        "This host name is not in the setting 'http-hosts'."
    } else if path.starts_with("/api/") && headers.get("sec-fetch-site").is_some_and(is_foreign) {
        "Other sites' pages may not ask for this."
    } else {
        return Ok(());
    };
    Err(Failure(StatusCode::FORBIDDEN, reason.into()))
}

/// A page whose name has been pointed at this server would be of the same origin as the console.
/// That cannot be done with an address.
fn is_own_host(header: &HeaderValue, names: &[String]) -> bool {
    let Ok(authority) = Authority::try_from(header.as_bytes()) else { return false };
    let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
    let mut names = names.iter().map(String::as_str).chain(["localhost"]);
    host.parse::<IpAddr>().is_ok() || names.any(|it| it == "*" || it.eq_ignore_ascii_case(host))
}

#[test]
fn protected_mode_closes_every_route() {
    for path in ["/", "/healthz", "/metrics", "/api/keys"] {
        assert!(check(false, &[], path, &HeaderMap::new()).is_ok());
        let refusal = check(true, &[], path, &HeaderMap::new());
        assert!(matches!(refusal, Err(Failure(StatusCode::FORBIDDEN, _))));
    }
}
