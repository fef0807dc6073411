//! Reads URLs, `Location`s and requests' targets as a browser does, which takes `\\host` to name a host too.

use url::{ParseError, Url};

/// The host that a relative reference is given. No real one has a name under `.invalid`.
const NO_HOST: &str = "relative.invalid";

pub(super) fn parse(text: &str) -> Option<Url> {
    match Url::parse(text) {
        Err(ParseError::RelativeUrlWithoutBase) => {
            Url::parse(&format!("https://{NO_HOST}")).ok()?.join(text).ok()
        }
        absolute => absolute.ok(),
    }
}

/// The host without a last dot, or `None` if the reference was relative.
pub(super) fn host_of(url: &Url) -> Option<&str> {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    if host == NO_HOST { None } else { Some(host) }
}

/// The host in a `Host` header, in lower case and without its port. Empty if there is none.
pub(super) fn host_in(authority: &str) -> String {
    parse(&format!("http://{authority}")).as_ref().and_then(host_of).unwrap_or_default().to_owned()
}

/// The path in a request's target. A plain one stays as the client wrote it, with any `..` in it.
pub(super) fn path_in(target: &str) -> String {
    if target.starts_with('/') && !target.starts_with("//") {
        return target.split(['?', '#']).next().unwrap_or_default().to_owned();
    }
    parse(target).map(|url| url.path().to_owned()).unwrap_or_default()
}
