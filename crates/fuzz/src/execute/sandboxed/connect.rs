//! Finds out whether a launched server speaks on its pipes or over HTTP, and connects to it.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use toolcanary_http::headers::overlay;
use toolcanary_protocol::{Client, ClientOptions, Error, HttpOptions, HttpTransport, StdioTransport};
use toolcanary_sandbox::{Pipes, Sandbox};
use toolcanary_text::pattern;
use tracing::debug;

use super::launcher::{LaunchOptions, User};
use crate::control::Control;
use crate::generate::surface::is_a_credential;
use crate::input::Caller;

/// Where the SDKs put their endpoints.
pub(super) const PATHS: &[&str] = &["/mcp", "/sse", "/", "/mcp/"];
const POLL: Duration = Duration::from_millis(20);
/// A port that does not speak MCP may never answer, and must not hold up the others.
const GUESS_TIMEOUT: Duration = Duration::from_secs(3);
/// A listener may be up before its routes are.
const BETWEEN_GUESSES: Duration = Duration::from_millis(500);
/// How long a server that has closed its standard output has left to listen in.
const GRACE: Duration = Duration::from_secs(2);

/// The connections to the servers of one sandbox.
pub(super) struct Links {
    /// One for each command.
    pub clients: Vec<Client>,
    /// How the first server is reached, if over HTTP.
    pub http: Option<(String, HttpOptions)>,
    /// Whether it listens there for other machines too.
    pub is_open: bool,
    /// The clients of the users after the first, by their names.
    pub users: HashMap<String, Client>,
    /// Some HTTP servers exit when their standard input closes.
    _unused_input: Option<OwnedFd>,
}

/// Connects to each server that is launched, and remembers how it reached the first.
pub(super) struct Connector {
    given_url: Option<String>,
    headers: Vec<(String, String)>,
    users: Vec<User>,
    client_options: ClientOptions,
    control: Control,
    endpoint: OnceLock<Endpoint>,
}

enum Endpoint {
    Pipes,
    Http { url: String, path: &'static str },
}

impl Links {
    fn of(client: Client) -> Self {
        Self { clients: vec![client], http: None, is_open: false, users: HashMap::new(), _unused_input: None }
    }

    /// The URL of a path and query on the first server, if that speaks HTTP.
    pub fn url_of(&self, target: &str) -> Option<String> {
        let origin = pattern!(r"^\w+://[^/?#]+").find(&self.http.as_ref()?.0)?;
        Some(format!("{}{target}", origin.as_str()))
    }
}

impl Connector {
    pub fn new(options: &LaunchOptions, workspace: Option<&Path>, control: &Control) -> Self {
        let roots = workspace.into_iter().map(Into::into).collect();
        Self {
            given_url: options.url.clone(),
            headers: options.headers.clone(),
            users: options.users.clone(),
            client_options: ClientOptions { roots, ..ClientOptions::default() },
            control: control.clone(),
            endpoint: OnceLock::new(),
        }
    }

    pub fn url(&self) -> Option<&str> {
        match self.endpoint.get()? {
            Endpoint::Pipes => None,
            Endpoint::Http { url, .. } => Some(url),
        }
    }

    /// The last so many servers are the users' `copies` of the first. A failure comes with the number of its server.
    pub fn connect(
        &self,
        sandbox: &mut Sandbox,
        pipes: Pipes,
        copies: usize,
        opening: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Links, (usize, Error)> {
        let (is_dead, control) = (sandbox.death_watch(), self.control.clone());
        let mut options = self.client_options.clone();
        options.give_up = Some(Arc::new(move || is_dead() || control.must_stop()));
        let first_options = ClientOptions { opening, ..options.clone() };
        let first = match self.endpoint.get() {
            Some(Endpoint::Pipes) => over_pipes(pipes, first_options, timeout).map(Links::of),
            _ => self.race(sandbox, pipes, &first_options, timeout),
        };
        let mut links = first.map_err(|error| (0, error))?;
        for pipes in sandbox.take_more_pipes() {
            let client =
                over_pipes(pipes, options.clone(), timeout).map_err(|error| (links.clients.len(), error))?;
            links.clients.push(client);
        }
        let others = links.clients.split_off(links.clients.len() - copies);
        links.users = self.users.iter().skip(1).map(|user| user.name.clone()).zip(others).collect();
        Ok(links)
    }

    /// Another client of the first server, which has to speak HTTP.
    pub fn connect_as(&self, links: &Links, caller: &Caller) -> Result<Client, Error> {
        let url = match caller {
            Caller::Client { path: Some(path), .. } => links.url_of(path),
            _ => links.http.as_ref().map(|(url, _)| url.clone()),
        };
        let (url, options) = url.zip(self.options_for(links, caller)).ok_or(Error::Closed)?;
        Client::connect(
            Box::new(HttpTransport::new(&url, options)?),
            self.client_options.clone(),
            GUESS_TIMEOUT,
        )
    }

    /// How this caller's requests are made. `None` if the run has no such user, or no HTTP.
    pub fn options_for(&self, links: &Links, caller: &Caller) -> Option<HttpOptions> {
        let headers = match caller {
            Caller::Own => self.headers_of(self.users.first()),
            Caller::User { name } => {
                self.headers_of(Some(self.users.iter().find(|user| user.name == *name)?))
            }
            Caller::Client { is_signed_in, headers, .. } => {
                let mut own = self.headers_of(self.users.first().filter(|_| *is_signed_in));
                own.retain(|(name, _)| *is_signed_in || !is_a_credential(name));
                overlay(own, &Vec::from_iter(headers.clone()))
            }
        };
        Some(HttpOptions { headers, ..links.http.as_ref()?.1.clone() })
    }

    fn headers_of(&self, user: Option<&User>) -> Vec<(String, String)> {
        overlay(self.headers.clone(), user.map_or(&[], |user| &user.headers))
    }

    /// The names of the headers that the first user's client sends and a stranger's does not, in lower case.
    pub fn credentials(&self) -> Vec<String> {
        let common = self.headers.iter().filter(|(name, _)| is_a_credential(name));
        let own = self.users.iter().take(1).flat_map(|user| &user.headers);
        common.chain(own).map(|(name, _)| name.to_lowercase()).collect()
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
        if self.endpoint.get().is_some() || self.given_url.is_some() {
            sandbox.drain_into_log(output);
            let mut scan = PortScan::new(timeout);
            while !gives_up() && Instant::now() < scan.deadline {
                if let Some(links) = self.try_ports(sandbox, options, &mut scan) {
                    return Ok(Links { _unused_input: Some(input), ..links });
                }
                std::thread::sleep(POLL);
            }
            return Err(scan.error.unwrap_or(if gives_up() { Error::GaveUp } else { Error::Timeout }));
        }
        let is_decided = Arc::new(AtomicBool::new(false));
        let (decided, give_up) = (is_decided.clone(), options.give_up.clone());
        let give_up = move || decided.load(Ordering::Relaxed) || give_up.as_ref().is_some_and(|it| it());
        let pipe_options = ClientOptions { give_up: Some(Arc::new(give_up)), ..options.clone() };
        let (sender, receiver) = mpsc::channel();
        let decided = is_decided.clone();
        // Whichever way is answered first ends the wait for the other.
        let port_options = pipe_options.clone();
        let listener = std::thread::Builder::new().spawn(move || {
            let connected = over_pipes(pipes, pipe_options, timeout);
            decided.fetch_or(connected.is_ok(), Ordering::Relaxed);
            sender.send(connected).is_ok()
        })?;
        let mut scan = PortScan::new(timeout);
        let mut pipe_error = None;
        while pipe_error.is_none() || (!gives_up() && Instant::now() < scan.deadline) {
            match receiver.recv_timeout(POLL) {
                Ok(Ok(client)) => {
                    // The client goes on asking whether to give up.
                    is_decided.store(false, Ordering::Relaxed);
                    self.endpoint.get_or_init(|| Endpoint::Pipes);
                    return Ok(Links::of(client));
                }
                Ok(Err(error)) => {
                    let has_closed = matches!(error.reason(), Error::Closed);
                    scan.deadline = Instant::now() + if has_closed { GRACE } else { Duration::ZERO };
                    pipe_error = Some(error);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    pipe_error.get_or_insert(Error::Closed);
                    std::thread::sleep(POLL);
                }
            }
            if let Some(links) = self.try_ports(sandbox, &port_options, &mut scan) {
                is_decided.store(true, Ordering::Relaxed);
                let _ = listener.join();
                is_decided.store(false, Ordering::Relaxed);
                sandbox.drain_into_log(output);
                return Ok(Links { _unused_input: Some(input), ..links });
            }
        }
        Err(pipe_error.unwrap_or(Error::Timeout))
    }

    fn try_ports(&self, sandbox: &Sandbox, options: &ClientOptions, scan: &mut PortScan) -> Option<Links> {
        let listening = sandbox.listening();
        if listening == scan.tried && scan.tried_at.elapsed() < BETWEEN_GUESSES {
            return None;
        }
        let paths = match self.endpoint.get() {
            Some(Endpoint::Http { path, .. }) => std::slice::from_ref(path),
            _ if self.given_url.is_some() => &[""],
            _ => PATHS,
        };
        let is_sure = paths.len() == 1;
        let addresses = listening.iter().map(|address| dialable(*address));
        for (address, path) in addresses.flat_map(|address| paths.iter().map(move |path| (address, *path))) {
            let url = self.given_url.clone().unwrap_or_else(|| format!("http://{address}{path}"));
            let left = scan.deadline.saturating_duration_since(Instant::now());
            let timeout = if is_sure && listening.len() == 1 { left } else { left.min(GUESS_TIMEOUT) };
            let http = self.http_options(sandbox, address);
            let connected = HttpTransport::new(&url, http.clone())
                .and_then(|transport| Client::connect(Box::new(transport), options.clone(), timeout));
            match connected {
                Ok(client) => {
                    self.endpoint.get_or_init(|| Endpoint::Http { url: url.clone(), path });
                    let is_open =
                        listening.iter().any(|it| it.port() == address.port() && !it.ip().is_loopback());
                    return Some(Links { http: Some((url, http)), is_open, ..Links::of(client) });
                }
                Err(error) if is_sure && !matches!(error.reason(), Error::GaveUp) => {
                    scan.deadline = scan.deadline.min(Instant::now() + GRACE);
                    scan.error = Some(error);
                }
                Err(error) => debug!(%url, %error, "no MCP there"),
            }
        }
        scan.tried = listening;
        scan.tried_at = Instant::now();
        None
    }

    /// Whatever host a URL or a redirect names, the connection goes to the server in the sandbox.
    fn http_options(&self, sandbox: &Sandbox, address: SocketAddr) -> HttpOptions {
        let connect = sandbox.connector();
        let dial = move |_: &str, _: u16| -> io::Result<_> { connect(address) };
        HttpOptions { headers: self.headers_of(self.users.first()), dial: Some(Arc::new(dial)) }
    }
}

/// The search for the port and path on which a server answers.
struct PortScan {
    deadline: Instant,
    tried: Vec<SocketAddr>,
    tried_at: Instant,
    error: Option<Error>,
}

impl PortScan {
    fn new(timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout, tried: Vec::new(), tried_at: Instant::now(), error: None }
    }
}

fn over_pipes(pipes: Pipes, options: ClientOptions, timeout: Duration) -> Result<Client, Error> {
    Client::connect(Box::new(StdioTransport::new(pipes.to_target, pipes.from_target)?), options, timeout)
}

/// A server that listens on every interface is reached on loopback.
fn dialable(address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => address,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, address.port()).into(),
    }
}
