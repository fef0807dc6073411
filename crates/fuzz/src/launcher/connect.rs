//! Finds out whether a launched server speaks on its pipes or over HTTP, and connects to it.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use toolcanary_protocol::{Client, ClientOptions, Error, HttpOptions, HttpTransport, StdioTransport};
use toolcanary_sandbox::{Pipes, Sandbox};

use super::Launcher;
use crate::server::Links;

/// Where the SDKs put their endpoints.
const PATHS: &[&str] = &["/mcp", "/sse", "/", "/mcp/"];
const POLL: Duration = Duration::from_millis(20);
const PATIENCE_FOR_A_GUESS: Duration = Duration::from_secs(3);
/// A listener may be up before its routes are.
const BETWEEN_GUESSES: Duration = Duration::from_millis(500);
/// How long a server that has closed its standard output has left to listen in.
const GRACE: Duration = Duration::from_secs(2);

pub(super) enum Endpoint {
    Pipes,
    Http { url: String, path: &'static str },
}

impl Endpoint {
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Pipes => None,
            Self::Http { url, .. } => Some(url),
        }
    }
}

impl Launcher<'_> {
    /// A failure comes with the number of the server that it is of.
    pub(super) fn connect(
        &self,
        sandbox: &mut Sandbox,
        pipes: Pipes,
        opening: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Links, (usize, Error)> {
        let (is_dead, control) = (sandbox.death_watch(), self.control.clone());
        let mut options = ClientOptions::default();
        options.roots.extend(self.world.workspace().map(Into::into));
        options.give_up = Some(Arc::new(move || is_dead() || control.must_stop()));
        let first_options = ClientOptions { opening, ..options.clone() };
        let first = match self.endpoint.get() {
            Some(Endpoint::Pipes) => over_pipes(pipes, first_options, timeout).map(Links::of_pipes),
            _ => self.race(sandbox, pipes, &first_options, timeout),
        };
        let mut links = first.map_err(|error| (0, error))?;
        for pipes in sandbox.take_more_pipes() {
            let client =
                over_pipes(pipes, options.clone(), timeout).map_err(|error| (links.clients.len(), error))?;
            links.clients.push(client);
        }
        Ok(links)
    }

    /// Another client of an HTTP server that is running.
    pub fn connect_again(&self, url: &str, http: &HttpOptions) -> Option<Client> {
        let transport = HttpTransport::new(url, http.clone()).ok()?;
        let roots = self.world.workspace().map(Into::into).into_iter().collect();
        Client::connect(
            Box::new(transport),
            ClientOptions { roots, ..ClientOptions::default() },
            PATIENCE_FOR_A_GUESS,
        )
        .ok()
    }

    /// Tries the pipes and every port at once, unless it is known to be HTTP.
    fn race(
        &self,
        sandbox: &mut Sandbox,
        pipes: Pipes,
        options: &ClientOptions,
        timeout: Duration,
    ) -> Result<Links, Error> {
        let (input, output) = (pipes.to_target.try_clone()?, pipes.from_target.try_clone()?);
        let gives_up = || options.give_up.as_ref().is_some_and(|give_up| give_up());
        if self.endpoint.get().is_some() || self.options.url.is_some() {
            sandbox.drain_into_log(output);
            let mut search = Search::new(timeout);
            while !gives_up() && Instant::now() < search.deadline {
                if let Some(links) = self.try_ports(sandbox, options, &mut search) {
                    return Ok(Links { _unused_input: Some(input), ..links });
                }
                std::thread::sleep(POLL);
            }
            return Err(search.error.unwrap_or(if gives_up() { Error::GaveUp } else { Error::Timeout }));
        }
        let is_decided = Arc::new(AtomicBool::new(false));
        let (decided, give_up) = (is_decided.clone(), options.give_up.clone());
        let give_up = move || decided.load(Ordering::Relaxed) || give_up.as_ref().is_some_and(|it| it());
        let pipe_options = ClientOptions { give_up: Some(Arc::new(give_up)), ..options.clone() };
        let (sender, receiver) = mpsc::channel();
        let listener = std::thread::Builder::new()
            .spawn(move || sender.send(over_pipes(pipes, pipe_options, timeout)).is_ok())?;
        let (mut search, mut pipe_error) = (Search::new(timeout), None);
        while pipe_error.is_none() || (!gives_up() && Instant::now() < search.deadline) {
            match receiver.recv_timeout(POLL) {
                Ok(Ok(client)) => {
                    self.endpoint.get_or_init(|| Endpoint::Pipes);
                    return Ok(Links::of_pipes(client));
                }
                Ok(Err(error)) => {
                    let has_closed = matches!(error.reason(), Error::Closed);
                    search.deadline = Instant::now() + if has_closed { GRACE } else { Duration::ZERO };
                    pipe_error = Some(error);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    pipe_error.get_or_insert(Error::Closed);
                    std::thread::sleep(POLL);
                }
            }
            if let Some(links) = self.try_ports(sandbox, options, &mut search) {
                is_decided.store(true, Ordering::Relaxed);
                let _ = listener.join();
                sandbox.drain_into_log(output);
                return Ok(Links { _unused_input: Some(input), ..links });
            }
        }
        Err(pipe_error.unwrap_or(Error::Timeout))
    }

    fn try_ports(&self, sandbox: &Sandbox, options: &ClientOptions, search: &mut Search) -> Option<Links> {
        let listening = sandbox.listening();
        if listening == search.tried && search.tried_at.elapsed() < BETWEEN_GUESSES {
            return None;
        }
        let paths = match self.endpoint.get() {
            Some(Endpoint::Http { path, .. }) => std::slice::from_ref(path),
            _ if self.options.url.is_some() => &[""],
            _ => PATHS,
        };
        let is_sure = paths.len() == 1;
        for (address, path) in
            listening.iter().flat_map(|address| paths.iter().map(move |path| (dialable(*address), *path)))
        {
            let url = self.options.url.clone().unwrap_or_else(|| format!("http://{address}{path}"));
            let left = search.deadline.saturating_duration_since(Instant::now());
            let patience =
                if is_sure && listening.len() == 1 { left } else { left.min(PATIENCE_FOR_A_GUESS) };
            let http = self.http_options(sandbox, address);
            let connected = HttpTransport::new(&url, http.clone())
                .and_then(|transport| Client::connect(Box::new(transport), options.clone(), patience));
            match connected {
                Ok(client) => {
                    self.endpoint.get_or_init(|| Endpoint::Http { url: url.clone(), path });
                    return Some(Links { http: Some((url, http)), ..Links::of_pipes(client) });
                }
                Err(error) if is_sure && !matches!(error.reason(), Error::GaveUp) => {
                    search.deadline = search.deadline.min(Instant::now() + GRACE);
                    search.error = Some(error);
                }
                Err(_) => {}
            }
        }
        (search.tried, search.tried_at) = (listening, Instant::now());
        None
    }

    /// Whatever host a URL or a redirect names, the connection goes to the server in the sandbox.
    fn http_options(&self, sandbox: &Sandbox, address: SocketAddr) -> HttpOptions {
        let connect = sandbox.connector();
        let dial = move |_: &str, _: u16| -> io::Result<_> { connect(address) };
        HttpOptions { headers: self.options.headers.clone(), dial: Some(Arc::new(dial)) }
    }
}

struct Search {
    deadline: Instant,
    tried: Vec<SocketAddr>,
    tried_at: Instant,
    error: Option<Error>,
}

impl Search {
    fn new(timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout, tried: Vec::new(), tried_at: Instant::now(), error: None }
    }
}

fn over_pipes(pipes: Pipes, options: ClientOptions, timeout: Duration) -> Result<Client, Error> {
    Client::connect(Box::new(StdioTransport::new(pipes.to_target, pipes.from_target)?), options, timeout)
}

fn dialable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
