//! The HTTP that the proxy and the gateway share: a listener on loopback, and the way to the other side.

pub(crate) mod events;
mod listener;
mod peer;
mod request;
mod responder;
mod upstream;

pub use self::listener::Listener;
pub(crate) use self::listener::converse;
pub(crate) use self::request::Request;
pub(crate) use self::responder::Responder;
pub(crate) use self::upstream::{Response, Upstream};

pub(crate) fn header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

pub(crate) fn content_type(kind: &str) -> [(String, String); 1] {
    [("content-type".to_owned(), kind.to_owned())]
}

/// Whether it is about one connection, and so is not passed on.
fn is_own_header(name: &str) -> bool {
    const OWN: &[&str] = &[
        "host",
        "connection",
        "keep-alive",
        "transfer-encoding",
        "content-length",
        "te",
        "trailer",
        "upgrade",
        "expect",
        "accept-encoding",
        "proxy-authorization",
    ];
    OWN.iter().any(|own| own.eq_ignore_ascii_case(name))
}
