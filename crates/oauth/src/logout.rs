//! Signing out.

use crate::OnSecret;
use crate::error::Error;
use crate::record::{Record, Standing, Store};
use crate::tokens::Endpoint;

/// What has been forgotten.
pub struct LoggedOut {
    pub was: Standing,
    /// Whether the authorization server has revoked the tokens. `None` if there were none.
    pub is_revoked: Option<Result<bool, Error>>,
}

/// Removes all that is stored about a server, even if its tokens cannot be revoked.
pub fn log_out(store: &dyn Store, on_secret: &OnSecret) -> Result<LoggedOut, Error> {
    if store.read()?.is_none() {
        return Ok(LoggedOut { was: Standing::Unknown, is_revoked: None });
    }
    let locked = store.lock()?;
    let record = Record::load(store);
    locked.remove()?;
    drop(locked);
    let record = match record {
        Ok(record) => record,
        Err(error) => return Ok(LoggedOut { was: Standing::Expired, is_revoked: Some(Err(error)) }),
    };
    for secret in record.secrets() {
        on_secret(secret);
    }
    let held = record.grant.as_ref().zip(record.tokens.as_ref());
    let is_revoked = held.map(|(grant, tokens)| Endpoint::of(grant, on_secret).revoke(tokens));
    Ok(LoggedOut { was: record.standing(), is_revoked })
}
