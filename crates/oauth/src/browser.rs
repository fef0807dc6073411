//! The part of a sign-in that goes through the user's browser: the address to open, and the port on loopback
//! to which the browser brings the answer.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope};
use toolcanary_http::{Exchange, Head};
use url::{Host, Url, form_urlencoded};

use crate::OnSecret;
use crate::challenge::OFFLINE_ACCESS;
use crate::discovery::Authority;
use crate::error::{Error, cut};
use crate::record::{Grant, Tokens};
use crate::tokens::Endpoint;

/// Enough to find a password and a second factor.
const TIMEOUT_MINUTES: u64 = 10;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

/// The query of the address to which the browser was sent back.
type Answer = HashMap<String, String>;

/// The port that waits for the browser.
pub(crate) struct Callback {
    listener: TcpListener,
    pub redirect: RedirectUrl,
}

impl Callback {
    /// Listens where `uri` says, or else on a free port.
    pub fn bind(uri: Option<&str>) -> Result<Self, Error> {
        let bad = || Error::Input("--redirect-uri must be an http URL of localhost or of a loopback address");
        let listen = |ip: IpAddr, port| {
            let bound = TcpListener::bind((ip, port)).and_then(|it| {
                it.set_nonblocking(true)?;
                Ok((it.local_addr()?, it))
            });
            bound.map_err(|source| Error::Listen { address: format!("port {port}"), source })
        };
        let Some(uri) = uri else {
            let (address, listener) = listen(Ipv4Addr::LOCALHOST.into(), 0)?;
            let redirect = RedirectUrl::new(format!("http://{address}/callback")).map_err(|_| bad())?;
            return Ok(Self { listener, redirect });
        };
        let redirect = RedirectUrl::new(uri.to_owned()).map_err(|_| bad())?;
        let url = redirect.url();
        let ip = match url.host().filter(|_| url.scheme() == "http") {
            Some(Host::Domain("localhost")) => Ipv4Addr::LOCALHOST.into(),
            Some(Host::Ipv4(ip)) if ip.is_loopback() => ip.into(),
            Some(Host::Ipv6(ip)) if ip.is_loopback() => ip.into(),
            _ => return Err(bad()),
        };
        Ok(Self { listener: listen(ip, url.port().unwrap_or(80))?.1, redirect })
    }

    /// Has the user agree, and redeems the code. `show` gets the address to open.
    pub fn authorize(
        &self,
        authority: &Authority,
        grant: &Grant,
        show: &dyn Fn(&str),
        on_secret: &OnSecret,
    ) -> Result<Tokens, Error> {
        let mut endpoint: Url = grant.zone.check(&authority.authorization_endpoint)?;
        // OpenID Connect ignores that scope without this.
        if grant.scopes.iter().any(|scope| scope == OFFLINE_ACCESS) {
            endpoint.query_pairs_mut().append_pair("prompt", "consent");
        }
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state) = BasicClient::new(ClientId::new(grant.client.id.clone()))
            .set_auth_uri(AuthUrl::from_url(endpoint))
            .set_redirect_uri(self.redirect.clone())
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(grant.scopes.iter().cloned().map(Scope::new))
            .add_extra_param("resource", &grant.resource)
            .url();
        show(url.as_str());
        let code = code_in(self.wait(state.secret())?, authority)?;
        on_secret(&code);
        Endpoint::of(grant, on_secret).redeem(code, verifier, &self.redirect)
    }

    /// Each connection has a thread, since browsers open some that they never use.
    fn wait(&self, state: &str) -> Result<Answer, Error> {
        let (sender, answers) = mpsc::channel();
        let started = Instant::now();
        while started.elapsed().as_secs() < TIMEOUT_MINUTES * 60 {
            if let Ok((stream, _)) = self.listener.accept() {
                let (state, sender) = (state.to_owned(), sender.clone());
                let _ = std::thread::Builder::new().spawn(move || serve(&stream, &state, &sender));
            }
            if let Ok(answer) = answers.recv_timeout(POLL_INTERVAL) {
                return Ok(answer);
            }
        }
        Err(Error::NoAnswer { minutes: TIMEOUT_MINUTES })
    }
}

/// Any program or web page can reach the port, so a request without the state ends nothing.
fn serve(mut stream: &TcpStream, state: &str, answers: &Sender<Answer>) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(CONNECTION_TIMEOUT))?;
    let Some((request, mut exchange)) = Exchange::read_head(&mut BufReader::new(stream))? else {
        return Ok(());
    };
    let (_, query) = request.target.split_once('?').unwrap_or_default();
    let answer: Answer = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let is_ours = answer.get("state").is_some_and(|it| it == state);
    let (status, text) = if is_ours {
        (200, "toolcanary has the answer. Close this page, and see the result in your terminal.\n")
    } else {
        (400, "This is not the answer that toolcanary is waiting for.\n")
    };
    let headers = [("content-type", "text/plain"), ("cache-control", "no-store"), ("connection", "close")];
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let sent = exchange.respond(&mut stream, Head { status, headers }, text.as_bytes());
    if is_ours {
        let _ = answers.send(answer);
    }
    sent
}

/// Nothing in an answer counts until it is known to be from the right issuer (RFC 9207).
fn code_in(mut answer: Answer, authority: &Authority) -> Result<String, Error> {
    match answer.get("iss") {
        Some(issuer) if *issuer != authority.issuer => {
            let (expected, found) = (cut(&authority.issuer), cut(issuer));
            return Err(Error::OtherIssuer { expected, found, source_name: "the browser's answer" });
        }
        None if authority.authorization_response_iss_parameter_supported => return Err(Error::NoIssuer),
        _ => {}
    }
    answer.remove("code").filter(|_| !answer.contains_key("error")).ok_or_else(|| {
        let code = answer.get("error").map_or("it gave no code", String::as_str);
        Error::refused("the sign-in", code, answer.get("error_description").map(String::as_str))
    })
}
