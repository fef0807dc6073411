//! The asynchronous client, which reaches one origin and keeps its connections for the next request.

mod connection;
mod credentials;
mod proxy;
mod response;
mod route;
mod stream;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http_body_util::Full;
use tracing::debug;

use self::connection::Pool;
pub use self::credentials::{Credentials, Remedy};
pub use self::proxy::is_proxied;
pub use self::response::Response;
use self::route::{Dial, Route};
use crate::address::Origin;
use crate::error::Error;
use crate::headers::{self, Headers, header, overlay};
use crate::message::Request;

const MAX_REDIRECTS: usize = 5;
/// Enough for a request that needs both a new token and a new nonce.
const MAX_ATTEMPTS: usize = 3;

/// How to reach a server.
#[derive(Clone, Default)]
pub struct HttpOptions {
    /// Sent with every request. No request goes to another origin than the URL's.
    pub headers: Headers,
    /// Makes every connection, given the host (an IPv6 address without brackets) and the port. It is called
    /// on a thread of its own, and may block. With it, no proxy is used.
    pub dial: Option<Dial>,
}

/// A client for one origin. All its requests must run on the same tokio runtime, with I/O enabled.
pub struct Client {
    route: Route,
    given_headers: Headers,
    credentials: OnceLock<Arc<dyn Credentials>>,
    pool: Arc<Pool>,
    has_answered: AtomicBool,
    /// The server has answered a second request on one connection.
    keeps_alive: AtomicBool,
}

impl Client {
    /// A client for the origin of `url`, and the path and query of `url`. It connects with the first request.
    pub fn new(url: &str, options: HttpOptions) -> Result<(Client, String), Error> {
        let (origin, target) = Origin::split(url)?;
        headers::check(&options.headers)?;
        let client = Client {
            route: Route::new(origin, options.dial)?,
            given_headers: options.headers,
            credentials: OnceLock::new(),
            pool: Arc::default(),
            has_answered: AtomicBool::new(false),
            keeps_alive: AtomicBool::new(false),
        };
        Ok((client, target))
    }

    pub fn origin(&self) -> &Origin {
        &self.route.origin
    }

    /// Gives the client its credentials, once. An `Authorization` header among its options wins over them.
    pub fn set_credentials(&self, credentials: Arc<dyn Credentials>) {
        if header(&self.given_headers, "authorization").is_none() {
            let _ = self.credentials.set(credentials);
        }
    }

    pub fn credentials(&self) -> Option<&Arc<dyn Credentials>> {
        self.credentials.get()
    }

    /// Whether the server has ever sent a response.
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// Sends a request, and returns once the response's head has come. Any status is a response. The
    /// request's headers replace those of the options, and `Host`.
    pub async fn send(&self, request: &Request) -> Result<Response, Error> {
        match self.credentials() {
            Some(credentials) if request.header("authorization").is_none() => {
                self.send_with(credentials, request).await
            }
            _ => self.send_once(request, &[]).await,
        }
    }

    /// A server that refuses the credentials has not run the request, so it can be sent again.
    async fn send_with(&self, source: &Arc<dyn Credentials>, request: &Request) -> Result<Response, Error> {
        let without_body = || Request {
            method: request.method.clone(),
            target: request.target.clone(),
            ..Request::default()
        };
        let mut sent = Vec::new();
        loop {
            let headers = match source.headers(request, false) {
                Some(headers) => headers,
                None => {
                    let request = without_body();
                    credentials::ask(source, move |it| it.headers(&request, true)).await?.unwrap_or_default()
                }
            };
            let response = self.send_once(request, &headers).await?;
            if !matches!(response.head.status, 401 | 403) {
                return Ok(response);
            }
            sent.push(headers);
            let (request, attempts, head) = (without_body(), sent.clone(), response.head.clone());
            match credentials::ask(source, move |it| it.refused(&request, &attempts, &head)).await? {
                Remedy::Retry if sent.len() < MAX_ATTEMPTS => {}
                Remedy::Retry | Remedy::Nothing => return Ok(response),
                Remedy::Advice(advice) => return Err(Error::Denied { advice }),
            }
        }
    }

    async fn send_once(&self, request: &Request, added: &[(String, String)]) -> Result<Response, Error> {
        let result = self.send_on_any_connection(request, added).await;
        let method = &request.method;
        let origin = self.origin();
        let path = request.path();
        match &result {
            Ok(response) => {
                self.has_answered.store(true, Ordering::Relaxed);
                debug!(%method, %origin, %path, status = response.head.status, "HTTP response");
                // This status is the proxy's own demand for credentials.
                if let (407, Some(proxy)) = (response.head.status, self.route.forwarding_proxy()) {
                    return Err(proxy.refusal(407));
                }
            }
            Err(error) => debug!(%method, %origin, %path, %error, "HTTP request failed"),
        }
        result
    }

    /// Sends a request, and follows redirects within the origin. `request` ends up with the last target.
    ///
    /// The method is kept even after 301 and 302, since a message sent as a GET means nothing.
    pub async fn send_and_follow(&self, request: &mut Request) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(request).await?;
            let status = response.head.status;
            let (301..=303 | 307 | 308, Some(location)) = (status, response.head.header("location")) else {
                return Ok(response);
            };
            let target = self.origin().resolve(&request.target, location)?;
            // 303 says that the message was taken, so posting it again could run a tool twice.
            if status == 303 && request.method != "GET" {
                return Ok(response);
            }
            request.target = target;
        }
        Err(Error::TooManyRedirects { limit: MAX_REDIRECTS })
    }

    async fn send_on_any_connection(
        &self,
        request: &Request,
        added: &[(String, String)],
    ) -> Result<Response, Error> {
        let mut prepared = self.prepare(request, added)?;
        if let Some(mut connection) = self.pool.take() {
            match connection.send(prepared).await {
                Ok(response) => {
                    self.keeps_alive.store(true, Ordering::Relaxed);
                    return Ok(Response::new(response, connection, self.pool.clone()));
                }
                // Some servers close after each response without saying so. With any other server, sending
                // the request again could run a tool twice.
                Err(Error::Dropped) if !self.keeps_alive.load(Ordering::Relaxed) => {}
                Err(error) => return Err(error),
            }
            prepared = self.prepare(request, added)?;
        }
        let mut connection = self.route.connect().await?;
        match connection.send(prepared).await {
            Ok(response) => Ok(Response::new(response, connection, self.pool.clone())),
            Err(Error::NotHttp { problem }) if !self.origin().is_secure && !self.has_answered() => {
                Err(Error::NotHttp { problem: format!("{problem}; does the port speak https?") })
            }
            Err(error) => Err(error),
        }
    }

    fn prepare(
        &self,
        request: &Request,
        added: &[(String, String)],
    ) -> Result<hyper::Request<Full<Bytes>>, Error> {
        headers::check(&request.headers)?;
        if !headers::is_token(&request.method) {
            return Err(Error::BadMethod);
        }
        let mut usual = vec![
            ("Host".to_owned(), self.origin().host_header()),
            ("User-Agent".to_owned(), concat!("toolcanary/", env!("CARGO_PKG_VERSION")).to_owned()),
            ("Accept-Encoding".to_owned(), "identity".to_owned()),
        ];
        if request.method == "POST" || !request.body.is_empty() {
            usual.push(("Content-Length".to_owned(), request.body.len().to_string()));
        }
        let mut builder = self.route.request_for(&request.target).method(request.method.as_str());
        for (name, value) in overlay(overlay(overlay(usual, &self.given_headers), &request.headers), added) {
            // As text, a value could only be ASCII.
            builder = builder.header(name, value.into_bytes());
        }
        let body = Full::new(Bytes::copy_from_slice(&request.body));
        builder.body(body).map_err(|error| Error::BadRequest { cause: error.to_string() })
    }
}
