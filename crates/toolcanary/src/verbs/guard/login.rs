//! `guard login` and `guard logout`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use toolcanary_contract::suggestion;
use toolcanary_fuzz::url_without_secrets;
use toolcanary_oauth::{Flow, LoggedOut, Login, Outcome, ServerUrl, Settings, Standing};
use toolcanary_scan::Server;
use toolcanary_text::printable;

use super::{entry, install};
use crate::cli::login::{LoginArguments, RemoteServer};
use crate::exit::{Failure, Status};
use crate::files::folders::Folders;
use crate::files::user_file::problem;
use crate::state::sign_ins::{self, SignIn};
use crate::{output, redaction};

const DEFAULT_BROWSER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

pub fn login(arguments: &LoginArguments) -> Result<Status, Failure> {
    let settings = Some(settings(arguments)?).filter(|it| *it != Settings::default());
    let (server, store, shown) = find(&arguments.remote)?;
    let show = |address: &str| {
        // Redaction would take the address's random parts for secrets.
        let _ = output::print(&format!("To sign in to {shown}, open this address:\n{address}\n"));
        if !arguments.no_browser && !open_browser(address) {
            output::tell("note", "no browser could be started, so open the address yourself");
        }
    };
    let on_secret = Arc::new(sign_ins::note_secret);
    let login = Login { server, store: Arc::new(store), scopes: &arguments.scopes, show: &show, on_secret };
    let text = match login.run(settings)? {
        Outcome::Open => format!("{shown} needs no sign-in. `toolcanary guard install` will now wrap it."),
        Outcome::SignedIn { issuer, scopes } if scopes.is_empty() => {
            format!("Signed in to {shown} at {issuer}")
        }
        Outcome::SignedIn { issuer, scopes } => {
            format!("Signed in to {shown} at {issuer}, asking for {}", scopes.join(", "))
        }
    };
    output::print(&format!("{}\n", printable(&redaction::text(&text)))).map(|()| Status::Clean)
}

pub fn logout(remote: &RemoteServer) -> Result<Status, Failure> {
    let (_, store, shown) = find(remote)?;
    let LoggedOut { was, is_revoked } = toolcanary_oauth::log_out(&store, &sign_ins::note_secret)?;
    let why = match is_revoked {
        Some(Ok(false)) => Some("the authorization server has no endpoint for that".to_owned()),
        Some(Err(error)) => Some(error.to_string()),
        Some(Ok(true)) | None => None,
    };
    if let Some(why) = why {
        output::tell("warning", &format!("the tokens are deleted here, but were not revoked: {why}"));
    }
    let text = match was {
        Standing::Unknown => format!("You are not signed in to {shown}\n"),
        Standing::Open => format!("{shown} is no longer recorded as open.\n"),
        Standing::SignedIn | Standing::Expired => format!("Signed out of {shown}\n"),
    };
    output::print(&text).map(|()| Status::Clean)
}

fn settings(arguments: &LoginArguments) -> Result<Settings, Failure> {
    let secret = |variable: &Option<String>| {
        let missing = || Failure::bad_input("the variable that should hold the client's secret is not set");
        let value = |name| std::env::var(name).ok().filter(|it| !it.is_empty()).ok_or_else(missing);
        variable.as_ref().map(value).transpose()
    };
    // A guard reads these files again, from wherever it runs.
    let file = |path: &Option<PathBuf>| path.as_deref().map(absolute).transpose();
    let flow = match (file(&arguments.assertion)?, &arguments.identity_provider, file(&arguments.id_token)?) {
        (Some(file), ..) => Flow::Assertion { file },
        (_, Some(provider), Some(id_token)) => Flow::Enterprise {
            provider: provider.clone(),
            id_token,
            client_id: arguments.identity_client_id.clone().unwrap_or_default(),
            client_secret: secret(&arguments.identity_secret_env)?,
        },
        _ if arguments.client_credentials => Flow::ClientCredentials,
        _ => Flow::Browser,
    };
    let is_document = |url: &String| toolcanary_text::pattern!(r"^https://[^/]+/[^#]+$").is_match(url);
    if !arguments.client_metadata.iter().all(is_document) {
        return Err(Failure::bad_input("--client-metadata must be an https URL with a path"));
    }
    let on_port = arguments.callback_port.map(|port| format!("http://127.0.0.1:{port}/callback"));
    Ok(Settings {
        issuer: arguments.issuer.clone(),
        client_id: arguments.client_id.clone(),
        client_secret: secret(&arguments.client_secret_env)?,
        client_key: file(&arguments.client_key)?,
        client_metadata: arguments.client_metadata.clone(),
        redirect_uri: arguments.redirect_uri.clone().or(on_port),

        flow,
    })
}

fn absolute(path: &Path) -> Result<PathBuf, Failure> {
    path.metadata().and_then(|_| std::path::absolute(path)).map_err(|error| problem(path, error))
}

/// The server, the place of its sign-in, and its URL as it may be shown. An entry's own `--home` does not
/// count, since a project's config must not choose where tokens are written.
fn find(remote: &RemoteServer) -> Result<(ServerUrl, SignIn, String), Failure> {
    let url = if remote.server.contains("://") { remote.server.clone() } else { url_by_name(remote)? };
    redaction::note_url(&url);
    let server = ServerUrl::parse(&url)?;
    let folders = match &remote.home {
        Some(home) => {
            Folders::named(Some(&absolute(home)?), None).ok_or_else(|| problem(home, "it is not yours"))?
        }
        None => Folders::of_environment(),
    };
    let store = SignIn::of(&folders.state(), &server);
    Ok((server, store, shown(&url)))
}

fn shown(url: &str) -> String {
    printable(&toolcanary_text::secrets::shown_command(&[url_without_secrets(url)]).concat())
}

fn url_by_name(remote: &RemoteServer) -> Result<String, Failure> {
    let name = &remote.server;
    let (servers, _) = install::configured(&remote.configs)?;
    let named: Vec<&Server> = servers.iter().filter(|server| server.name == *name).collect();
    let urls: BTreeSet<String> = named.iter().filter_map(|server| url_of(server)).collect();
    let why = match Vec::from_iter(urls).as_slice() {
        [url] if !url.contains("${") => return Ok(url.clone()),
        [_] => format!("the URL of {name:?} refers to a variable, so give the URL itself"),
        [] if named.is_empty() => {
            let known: Vec<&str> =
                servers.iter().filter(|it| url_of(it).is_some()).map(|it| it.name.as_str()).collect();
            format!(
                "{name:?} is neither a URL nor the name of a server in a config.{}",
                suggestion(name, &known)
            )
        }
        [] => format!("{name:?} is a local server, which has no sign-in"),
        urls => {
            let urls: Vec<String> = urls.iter().map(|url| shown(url)).collect();
            format!("several servers are named {name:?}, so give the URL of one: {}", urls.join(", "))
        }
    };
    Err(Failure::bad_input(why))
}

/// Its URL, whether or not a guard stands before it.
fn url_of(server: &Server) -> Option<String> {
    let wrapped = entry::arguments(server).ok().and_then(|arguments| arguments.url);
    wrapped.or_else(|| server.connection.as_ref()?.url.clone())
}

/// `BROWSER` lists commands, a colon apart, in which `%s` stands for the address. No shell reads them.
fn open_browser(address: &str) -> bool {
    let listed = std::env::var("BROWSER").ok().filter(|it| !it.trim().is_empty());
    listed.as_deref().unwrap_or(DEFAULT_BROWSER).split(':').any(|line| {
        let mut words = toolcanary_scan::command_words(line);
        if !line.contains("%s") {
            words.push("%s".to_owned());
        }
        let [program, words @ ..] = words.as_slice() else { return false };
        let mut command = Command::new(program);
        command.args(words.iter().map(|word| word.replace("%s", address)));
        !line.trim().is_empty()
            && command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
    })
}
