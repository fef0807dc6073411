//! A response whose body is read as it comes.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::connection::{Connection, Pool, explain};
use crate::error::Error;
use crate::events::EventReader;
use crate::headers::pair;
use crate::message::Head;

/// A response whose head has come. Dropping it before the end of its body closes the connection.
///
/// A wait in [`read`](Self::read) or [`next_event`](Self::next_event) can be cancelled without losing
/// anything.
pub struct Response {
    pub head: Head,
    body: Incoming,
    events: EventReader,
    /// `None` once the body has ended.
    connection: Option<Connection>,
    pool: Arc<Pool>,
}

impl Response {
    pub(super) fn new(response: hyper::Response<Incoming>, connection: Connection, pool: Arc<Pool>) -> Self {
        let (parts, body) = response.into_parts();
        let headers = parts.headers.iter().map(|(name, value)| pair(name.as_str(), value.as_bytes()));
        let head = Head { status: parts.status.as_u16(), headers: headers.collect() };
        Response { head, body, events: EventReader::default(), connection: Some(connection), pool }
    }

    /// The next bytes of the body, or `None` at its end.
    pub async fn read(&mut self) -> Result<Option<Bytes>, Error> {
        while let Some(connection) = &mut self.connection {
            match connection.drive(self.body.frame()).await.transpose().map_err(explain)? {
                Some(frame) if frame.is_data() => return Ok(frame.into_data().ok()),
                Some(_trailers) => {}
                None => self.release(),
            }
        }
        Ok(None)
    }

    /// The rest of the body, which may be `limit` bytes long.
    pub async fn read_to_end(&mut self, limit: usize) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(bytes) = self.read().await? {
            if body.len() + bytes.len() > limit {
                return Err(Error::TooLarge { limit });
            }
            body.extend_from_slice(&bytes);
        }
        Ok(body)
    }

    /// The next server-sent event as it came, or `None` at the end. After [`Error::TooLarge`], for an event
    /// that is longer than `limit`, the following ones can still be read.
    pub async fn next_event(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        loop {
            if let Some(event) = self.events.next(limit)? {
                return Ok(Some(event));
            }
            match self.read().await? {
                Some(bytes) => self.events.feed(&bytes),
                None => return Ok(self.events.finish()),
            }
        }
    }

    fn release(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.pool.keep(connection);
        }
    }
}

/// A response without a body, or one whose last bytes were just read, leaves its connection usable too.
impl Drop for Response {
    fn drop(&mut self) {
        self.release();
    }
}
