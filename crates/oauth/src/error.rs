//! Why signing in, or renewing a sign-in, has failed.

use std::io;
use std::path::PathBuf;

/// Text in it that came from a server is cut, but is not yet safe for a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Http(#[from] toolcanary_http::Error),
    #[error("the server could not be asked whether it needs a sign-in: {0}")]
    Probe(toolcanary_protocol::Error),
    #[error("{origin} is not used for signing in, because it is plain http and not on this machine")]
    PlainHttp { origin: String },
    #[error(
        "{origin} is not used for signing in, because it is a more internal address than the server's own; \
         if it is your authorization server, name it with --issuer"
    )]
    Internal { origin: String },
    #[error("the server names an address that is not a valid http or https URL: {url}")]
    BadAddress { url: String },
    #[error("{url} answered with HTTP status {status}")]
    Status { url: String, status: u16 },
    #[error("the metadata at {url} is not valid: {problem}")]
    BadMetadata { url: String, problem: String },
    #[error("no OAuth metadata was found for {url}")]
    NoMetadata { url: String },
    #[error("the server denies access, but offers no OAuth; it may need a key in a header")]
    NoOAuth,
    #[error("the server's metadata is about another resource, {resource}, whose token it must not get")]
    OtherResource { resource: String },
    #[error("the authorization server should be {expected}, but {source_name} names {found}")]
    OtherIssuer { expected: String, found: String, source_name: &'static str },
    #[error("the browser's answer does not name its authorization server, which has promised to do so")]
    NoIssuer,
    #[error(
        "the server chooses its authorization server, and names {issuer}. If your client's credentials are \
         meant for that one, say so with --issuer"
    )]
    IssuerNeeded { issuer: String },
    #[error("the authorization server does not say that it supports PKCE with S256, which MCP requires")]
    NoPkce,
    #[error(
        "{issuer} does not let clients register themselves. Register one there, and give --client-id and \
         --callback-port{}",
        if *takes_documents { "; or give --client-metadata" } else { "" }
    )]
    NoRegistration { issuer: String, takes_documents: bool },
    /// `code` is one of OAuth's error codes.
    #[error("the authorization server refused {what}: {code}{description}")]
    Refused { what: &'static str, code: String, description: String },
    #[error("the authorization server's answer to {what} is not valid OAuth (HTTP status {status})")]
    BadAnswer { what: &'static str, status: u16 },
    #[error("{address} cannot be listened on for the browser's answer: {source}")]
    Listen { address: String, source: io::Error },
    #[error("the browser brought no answer within {minutes} minutes")]
    NoAnswer { minutes: u64 },
    #[error("the sign-in has expired")]
    Expired,
    #[error("the server refuses the token that it has just been given (HTTP status {status})")]
    TokenRefused { status: u16 },
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("the system gave no random numbers, or could not sign with them")]
    Signing,
    #[error("the stored sign-in cannot be used: {0}")]
    Store(#[from] io::Error),
    #[error("the stored sign-in is damaged")]
    Damaged,
    #[error("the stored sign-in has format {version}, which needs a newer toolcanary")]
    NewerFormat { version: u64 },
    /// Something that the user gave.
    #[error("{0}")]
    Input(&'static str),
}

impl Error {
    pub(crate) fn refused(what: &'static str, code: &str, description: Option<&str>) -> Self {
        let description = description.map(|it| format!(" ({})", cut(it))).unwrap_or_default();
        Self::Refused { what, code: cut(code), description }
    }

    /// Whether the authorization server will never again take what it was sent.
    pub(crate) fn is_final(&self) -> bool {
        let is_final =
            |code: &str| matches!(code, "invalid_grant" | "invalid_client" | "unauthorized_client");
        matches!(self, Self::Expired) || matches!(self, Self::Refused { code, .. } if is_final(code))
    }
}

/// A server's text, at a length for a message.
pub(crate) fn cut(text: &str) -> String {
    toolcanary_text::shorten(text, 200)
}
