//! Credentials that change while a client runs, such as tokens that expire.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::error::Error;
use crate::headers::Headers;
use crate::message::{Head, Request};

/// What a [`Client`](super::Client) asks for the headers that say who is calling. It does not ask about a
/// request that has an `Authorization` header already.
pub trait Credentials: Send + Sync {
    /// The headers to add to `request`. `None` if they cannot be had without waiting, unless it `may_wait`,
    /// in which case it is called on a thread of its own.
    fn headers(&self, request: &Request, may_wait: bool) -> Option<Headers>;

    /// The server has answered 401 or 403 to `request`, whose attempts had the headers in `sent`. This is
    /// called on a thread of its own, and may block.
    fn refused(&self, request: &Request, sent: &[Headers], refusal: &Head) -> Remedy;

    /// The response to `target` has named `endpoint` as another address of the same service.
    fn extend(&self, _target: &str, _endpoint: &str) {}

    /// The secrets that have been used, which a server may quote.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What is to be done about a refusal.
pub enum Remedy {
    /// The response goes to the caller.
    Nothing,
    /// There are other headers to send the request with.
    Retry,
    /// The request fails with this sentence, which tells the user what to do.
    Advice(String),
}

/// Asks something that may block, while the runtime's other tasks go on.
pub(super) async fn ask<T: Send + 'static>(
    credentials: &Arc<dyn Credentials>,
    question: impl FnOnce(&dyn Credentials) -> T + Send + 'static,
) -> Result<T, Error> {
    let credentials = credentials.clone();
    let (sender, answer) = oneshot::channel();
    std::thread::Builder::new()
        .spawn(move || sender.send(question(&*credentials)))
        .map_err(|error| Error::Setup { cause: error.to_string() })?;
    answer.await.map_err(|error| Error::Setup { cause: error.to_string() })
}
