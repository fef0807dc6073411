//! The user's sign-ins to remote servers. Each has a private folder of its own, so that renewing one holds up
//! no other.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcanary_oauth::{LockedStore, ServerUrl, Session, Standing, Store};
use toolcanary_text::secrets::paths::SIGN_INS;
use toolcanary_text::secrets::shown_command;

use crate::files::digest::digest;
use crate::files::state_dir::{StateDir, read_small_file};
use crate::redaction;

const FILE: &str = "sign-in.json";
/// The name under which a token is known as a secret.
pub const TOKEN: &str = "OAUTH_TOKEN";

/// Where the sign-in to one server is kept.
pub struct SignIn {
    all: PathBuf,
    /// A digest, since a URL may hold a key.
    name: String,
}

impl SignIn {
    pub fn of(state: &Path, server: &ServerUrl) -> Self {
        Self { all: state.join(SIGN_INS), name: digest(&server.identity()) }
    }
}

impl Store for SignIn {
    fn read(&self) -> io::Result<Option<Vec<u8>>> {
        match read_small_file(&self.all.join(&self.name).join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    fn lock(&self) -> io::Result<Box<dyn LockedStore>> {
        // Without a home, the folder would be made in the user's project.
        if self.all.is_relative() {
            return Err(io::Error::other("your home folder is not known; set HOME"));
        }
        let folder = StateDir::of_user(&self.all, &self.name)?;
        folder.lock()?;
        Ok(Box::new(Locked(folder)))
    }
}

struct Locked(StateDir);

impl LockedStore for Locked {
    fn write(&self, content: &[u8]) -> io::Result<()> {
        self.0.write(FILE, content)
    }

    fn remove(&self) -> io::Result<()> {
        self.0.remove(FILE)
    }
}

/// What is stored about the server at `url`. What cannot be read counts as unknown.
pub fn standing(state: &Path, url: &str) -> Standing {
    let stored = ServerUrl::parse(url).and_then(|it| toolcanary_oauth::standing(&SignIn::of(state, &it)));
    stored.unwrap_or(Standing::Unknown)
}

/// Whether a guard can reach `url` with no help from its client: the user has signed in, or the server needs
/// no sign-in. It asks no server.
pub fn is_reachable(state: &Path, url: &str) -> bool {
    matches!(standing(state, url), Standing::Open | Standing::SignedIn)
}

pub fn note_secret(secret: &str) {
    redaction::note_secret(TOKEN, secret);
}

/// The credentials for `url`, or `None` if it is no valid URL. Each token is redacted from then on, and
/// `on_secret` is told of it too.
pub fn session(
    state: &Path,
    url: &str,
    on_secret: impl Fn(&str) + Send + Sync + 'static,
) -> Option<Arc<Session>> {
    let server = ServerUrl::parse(url).ok()?;
    let store = Arc::new(SignIn::of(state, &server));
    let on_secret = Arc::new(move |secret: &str| {
        note_secret(secret);
        on_secret(secret);
    });
    Some(Arc::new(Session::new(server, store, login_command(url), on_secret)))
}

/// An agent may read this, so it has the URL only if that can hold no key.
fn login_command(url: &str) -> String {
    let is_plain = !url.contains('?') && shown_command(&[url.to_owned()]) == [url];
    let word = shlex::try_quote(url).ok().filter(|_| is_plain);
    format!("toolcanary guard login {}", word.as_deref().unwrap_or("SERVER"))
}
