//! `guard --url`, with the user's sign-in to that server.

use std::path::Path;
use std::sync::Arc;

use toolcanary_guard::{Error, Guard, Listener};
use toolcanary_oauth::Standing;

use crate::output;
use crate::state::sign_ins;

/// Serves the listener, or else standard input and output. Returns an exit status.
pub fn serve(
    guard: &Arc<Guard>,
    state: &Path,
    url: &str,
    headers: Vec<(String, String)>,
    listener: Option<Listener>,
) -> Result<i32, Error> {
    tracing::debug!(needs_nothing = sign_ins::is_reachable(state, url), "looked for a stored sign-in");
    // A listener's client can sign in by itself, for which it has to see the server's refusals.
    let has_signed_in = matches!(sign_ins::standing(state, url), Standing::SignedIn | Standing::Expired);
    let keeper = guard.clone();
    let keep = move |secret: &str| keeper.keep_secret(sign_ins::TOKEN, secret);
    let session =
        if listener.is_none() || has_signed_in { sign_ins::session(state, url, keep) } else { None };
    let credentials = session.clone().map(|it| it as _);
    let status = match listener {
        Some(listener) => {
            let shown = toolcanary_fuzz::url_without_secrets(url);
            let path = shown.splitn(4, '/').nth(3).unwrap_or_default();
            output::tell("listening", &format!("http://{}/{path}", listener.address()));
            toolcanary_guard::serve_http(guard, listener, url, headers, credentials).map(|()| 0)
        }
        None => toolcanary_guard::bridge(guard, url, headers, credentials),
    };
    if let Some(session) = session {
        session.finish();
    }
    status
}
