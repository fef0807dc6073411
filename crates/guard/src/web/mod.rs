//! The HTTP that the proxy and the gateway share: a listener on loopback, and the way to the other side.

mod coding;
mod listener;
mod peer;
mod responder;
mod upstream;

pub(crate) use toolcanary_http::{Request, events};

pub use self::listener::Listener;
pub(crate) use self::listener::{Bodies, converse};
pub(crate) use self::responder::Responder;
pub(crate) use self::upstream::{Response, Upstream};

pub(crate) fn content_type(kind: &str) -> [(String, String); 1] {
    [("content-type".to_owned(), kind.to_owned())]
}

/// Whether a header is about one connection, and so is not passed on.
fn is_hop_by_hop(name: &str) -> bool {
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
