//! The bytes under a connection, with or without TLS.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsConnector;

use crate::address::Origin;
use crate::error::Error;

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// A stream that forgives two habits of servers, which would otherwise cost their response.
///
/// They answer and close without reading the whole request, so a failed write is ignored: the next read
/// tells. And they close without TLS's notice, which is taken as the end: a body's own framing shows whether
/// it was cut.
pub(super) struct Stream(Box<dyn Io>);

impl Stream {
    pub(super) fn new(io: impl Io + 'static) -> Stream {
        Stream(Box::new(io))
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(match ready!(Pin::new(&mut self.0).poll_read(context, into)) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(()),
            other => other,
        })
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes).map(|written| Ok(written.unwrap_or(bytes.len())))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context).map(|_| Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context).map(|_| Ok(()))
    }
}

/// What is needed to start TLS with one host.
pub(super) struct Tls {
    connector: TlsConnector,
    host: ServerName<'static>,
}

impl Tls {
    /// `None` for plain HTTP. Trusts the system's roots, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
    pub(super) fn of(origin: &Origin) -> Result<Option<Tls>, Error> {
        if !origin.is_secure {
            return Ok(None);
        }
        let host = ServerName::try_from(origin.bare_host().to_owned())
            .map_err(|_| Error::BadUrl { problem: "has a host that no certificate can name" })?;
        let loaded = rustls_native_certs::load_native_certs();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(loaded.certs);
        if roots.is_empty() {
            let why = loaded.errors.first().map_or("check SSL_CERT_FILE".to_owned(), ToString::to_string);
            return Err(Error::Tls { cause: format!("no root certificate was found ({why})") });
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Tls { cause: error.to_string() })?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Some(Tls { connector: Arc::new(config).into(), host }))
    }

    pub(super) async fn start(&self, stream: Stream) -> Result<Stream, Error> {
        match self.connector.connect(self.host.clone(), stream).await {
            Ok(secured) => Ok(Stream::new(secured)),
            Err(error) => Err(tls_error(&error).unwrap_or_else(|| Error::Tls {
                cause: format!("the server hung up ({error}); does it speak plain http?"),
            })),
        }
    }
}

/// The failure of TLS that is behind `error`, if there is one.
pub(super) fn tls_error(error: &io::Error) -> Option<Error> {
    Some(match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(cause) => Error::BadCertificate { cause: cause.to_string() },
        rustls::Error::InvalidMessage(_) => {
            Error::Tls { cause: "the server's answer is not TLS; does it speak plain http?".to_owned() }
        }
        other => Error::Tls { cause: other.to_string() },
    })
}
