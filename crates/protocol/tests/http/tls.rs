//! HTTPS. Trust comes from the environment, so each test runs again in a process that has it set.

use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;
use toolcanary_http::Error as Transfer;
use toolcanary_protocol::{Client, ClientOptions, Error, HttpError};

use crate::mock::{LONG, Mock, connect, http_error, with_token};

const IS_INNER: &str = "TOOLCANARY_TEST_OWNS_SSL_CERT_FILE";

pub fn with_own_trust(name: &str, variables: &[(&str, &str)], test: fn()) {
    if env::var_os(IS_INNER).is_some() {
        return test();
    }
    let roots = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", name]).env(IS_INNER, "1").envs(variables.iter().copied());
    let output = command.env("SSL_CERT_FILE", roots.path()).env_remove("SSL_CERT_DIR").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
}

/// A server whose tools return their `text`, and its certificate.
pub fn server(name: &str) -> (Mock, String) {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[allow(deprecated, reason = "the provider that the client is built with")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap());
    let wrap = move |stream| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
    let mock = Mock::behind(wrap, |request, wire| {
        let block = json!({"type": "text", "text": request.body["params"]["arguments"]["text"]});
        if request.is_call() {
            wire.json(200, &request.result(json!({"content": [block]})))
        } else {
            wire.as_usual(request)
        }
        let _ = wire.0.flush();
    });
    (mock, made.cert.pem())
}

fn connect_trusting(certificate: &str, mock: &Mock) -> Result<Client, Error> {
    fs::write(env::var_os("SSL_CERT_FILE").unwrap(), certificate).unwrap();
    connect(&mock.url().replace("http:", "https:"), with_token(), ClientOptions::default())
}

#[test]
fn a_trusted_server_carries_large_messages() {
    with_own_trust("tls::a_trusted_server_carries_large_messages", &[], || {
        let (mock, certificate) = server("127.0.0.1");
        let mut client = connect_trusting(&certificate, &mock).unwrap();
        let text = "words ".repeat(500_000);
        assert!(client.call_tool("t", &json!({"text": text}), LONG).unwrap().text == text);
    });
}

#[test]
fn an_untrusted_server_is_sent_nothing() {
    with_own_trust("tls::an_untrusted_server_is_sent_nothing", &[], || {
        let (unknown, _) = server("127.0.0.1");
        let (misnamed, certificate) = server("other.test");
        for mock in [unknown, misnamed] {
            let error = http_error(connect_trusting(&certificate, &mock));
            assert!(matches!(error, HttpError::Transfer(Transfer::BadCertificate { .. })), "{error}");
            assert!(mock.requests().is_empty());
        }
    });
}

#[test]
fn a_plain_server_is_named_as_such() {
    with_own_trust("tls::a_plain_server_is_named_as_such", &[], || {
        let refuse = |mut stream: std::net::TcpStream| {
            let _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
            stream
        };
        let mock = Mock::behind(refuse, |_, wire| wire.stall());
        let error = http_error(connect_trusting(&server("127.0.0.1").1, &mock));
        assert!(error.to_string().contains("plain http"), "{error}");
    });
}
