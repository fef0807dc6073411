//! A non-blocking connection, with or without TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use super::HttpError;

/// A server can send TLS records without data for ever.
const RECORD_READS: usize = 16;

/// What is needed to start TLS with one host.
pub(super) struct Tls {
    config: Arc<ClientConfig>,
    host: ServerName<'static>,
}

impl Tls {
    /// Trusts the system's roots, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
    pub(super) fn new(host: &str) -> Result<Tls, HttpError> {
        let host = ServerName::try_from(host.to_owned())
            .map_err(|_| HttpError::BadUrl { problem: "has a host that no certificate can name" })?;
        let loaded = rustls_native_certs::load_native_certs();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(loaded.certs);
        if roots.is_empty() {
            let why = loaded.errors.first().map_or("check SSL_CERT_FILE".to_owned(), ToString::to_string);
            return Err(HttpError::Tls { cause: format!("no root certificate was found ({why})") });
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(tls_error)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Tls { config: Arc::new(config), host })
    }
}

pub(super) struct Socket {
    tcp: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Socket {
    pub(super) fn new(tcp: TcpStream, tls: Option<&Tls>) -> Result<Socket, HttpError> {
        tcp.set_nonblocking(true).and_then(|()| tcp.set_nodelay(true)).map_err(|_| HttpError::Dropped)?;
        let tls = tls.map(|tls| ClientConnection::new(tls.config.clone(), tls.host.clone()).map(Box::new));
        Ok(Socket { tcp, tls: tls.transpose().map_err(tls_error)? })
    }

    /// Writes what fits now, and says how much that was.
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else {
            return if bytes.is_empty() {
                Ok(0)
            } else {
                or_none(self.tcp.write(bytes)).map(|it| it.unwrap_or(0))
            };
        };
        let count = tls.writer().write(bytes)?;
        while tls.wants_write() && or_none(tls.write_tls(&mut self.tcp))?.is_some_and(|count| count > 0) {}
        Ok(count)
    }

    /// Gives `None` when there is nothing yet, and 0 at the end.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> Result<Option<usize>, HttpError> {
        let Some(tls) = &mut self.tls else {
            return or_none(self.tcp.read(buffer)).map_err(|_| HttpError::Dropped);
        };
        for _ in 0..RECORD_READS {
            if !tls.wants_read()
                || or_none(tls.read_tls(&mut self.tcp)).map_err(|_| HttpError::Dropped)?.is_none()
            {
                break;
            }
            tls.process_new_packets().map_err(tls_error)?;
        }
        match or_none(tls.reader().read(buffer)) {
            Err(_) if tls.is_handshaking() => {
                Err(HttpError::Tls { cause: "the server hung up; does it speak plain http?".to_owned() })
            }
            // Many servers close without notice. A body's own framing shows whether it was cut.
            Err(_) => Ok(Some(0)),
            Ok(count) => Ok(count),
        }
    }

    pub(super) fn watch(&self, has_more_to_write: bool) -> PollFd<'_> {
        let writes = match &self.tls {
            Some(tls) => tls.wants_write() || (has_more_to_write && !tls.is_handshaking()),
            None => has_more_to_write,
        };
        PollFd::new(&self.tcp, if writes { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN })
    }
}

fn or_none(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        other => other.map(Some),
    }
}

fn tls_error(error: rustls::Error) -> HttpError {
    match error {
        rustls::Error::InvalidCertificate(cause) => HttpError::BadCertificate { cause: cause.to_string() },
        rustls::Error::InvalidMessage(_) => {
            HttpError::Tls { cause: "the server's answer is not TLS; does it speak plain http?".to_owned() }
        }
        other => HttpError::Tls { cause: other.to_string() },
    }
}
