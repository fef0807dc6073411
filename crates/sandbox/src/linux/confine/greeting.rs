//! Which host a client's first message asks for.

use rustls::server::Acceptor;

const TLS_HANDSHAKE: u8 = 0x16;
const MAX_HEADERS: usize = 128;

/// What the first bytes of a connection are.
#[derive(Debug, PartialEq)]
pub(crate) enum Greeting {
    /// More bytes are needed to tell.
    Partial,
    /// A TLS hello or an HTTP request, with each name or address that it asks for.
    Names(Vec<String>),
    /// A request to a proxy for a tunnel, which takes up the first `length` bytes.
    Tunnel { host: String, port: u16, length: usize },
    /// Another protocol, or a malformed message.
    Other,
}

impl Greeting {
    pub fn of(bytes: &[u8]) -> Self {
        if bytes.first() == Some(&TLS_HANDSHAKE) { Self::of_tls(bytes) } else { Self::of_http(bytes) }
    }

    fn of_tls(mut bytes: &[u8]) -> Self {
        let mut acceptor = Acceptor::default();
        while !bytes.is_empty() {
            match acceptor.read_tls(&mut bytes).map(|_| acceptor.accept()) {
                Ok(Ok(Some(accepted))) => {
                    return Self::Names(Vec::from_iter(accepted.client_hello().server_name().map(bare_host)));
                }
                Ok(Ok(None)) => {}
                _ => return Self::Other,
            }
        }
        Self::Partial
    }

    fn of_http(bytes: &[u8]) -> Self {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let length = match request.parse(bytes) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) => return Self::Partial,
            Err(_) => return Self::Other,
        };
        let named =
            |name: &'static str| request.headers.iter().filter(move |it| it.name.eq_ignore_ascii_case(name));
        let target = request.path.unwrap_or_default();
        if request.method == Some("CONNECT") {
            // A body could hide a second request.
            let has_body =
                named("content-length").chain(named("transfer-encoding")).any(|it| it.value != b"0");
            let port = target.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).filter(|_| !has_body);
            return port.map_or(Self::Other, |port| Self::Tunnel { host: bare_host(target), port, length });
        }
        let mut names: Vec<String> =
            named("host").map(|it| bare_host(&String::from_utf8_lossy(it.value))).collect();
        if !target.starts_with(['/', '*']) {
            let after_scheme = target.split_once("://").map_or(target, |(_, rest)| rest);
            names.extend(after_scheme.split('/').next().map(bare_host));
        }
        Self::Names(names)
    }
}

/// Without its port, its brackets and its last dot, and in lower case. What is no host stays unlike any.
fn bare_host(authority: &str) -> String {
    let without_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = without_port.map_or(authority, |(host, _)| host);
    let host = host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    let is_plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte));
    if is_plain { host } else { format!("{host:?}") }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn names(names: &[&str]) -> Greeting {
        Greeting::Names(names.iter().map(ToString::to_string).collect())
    }

    #[test]
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which a hello does not need")]
    fn a_hello_gives_its_name_only_once_it_is_whole() {
        let builder =
            rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let config = builder.with_root_certificates(rustls::RootCertStore::empty());
        let name = "API.site.test".try_into().unwrap();
        let mut client = rustls::ClientConnection::new(Arc::new(config.with_no_client_auth()), name).unwrap();
        let mut hello = Vec::new();
        client.write_tls(&mut hello).unwrap();
        assert_eq!(Greeting::of(&hello), names(&["api.site.test"]));
        assert!((1..hello.len()).all(|length| Greeting::of(&hello[..length]) == Greeting::Partial));
    }

    #[test]
    fn a_request_gives_every_host_that_it_names() {
        let request = b"\r\nGET http://b.test:81/c HTTP/1.1\r\nHost: A.test.:80\r\nhost: x@d.test\r\n\r\n";
        assert_eq!(Greeting::of(request), names(&["a.test", "\"x@d.test\"", "b.test"]));
        let tunnel = b"CONNECT [::1]:443 HTTP/1.1\r\n\r\n";
        assert_eq!(
            Greeting::of(tunnel),
            Greeting::Tunnel { host: "::1".into(), port: 443, length: tunnel.len() }
        );
        assert_eq!(Greeting::of(b"CONNECT a.test:1 HTTP/1.1\r\nContent-Length: 9\r\n\r\n"), Greeting::Other);
        assert_eq!(Greeting::of(b"\0\0\0\x08\x04\xd2\x16\x2f"), Greeting::Other);
    }
}
