//! The ways in which outside hosts can behave.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plausible;
use super::routes::Route;

/// How the stand-in answers for every outside host. The internal decoy is not affected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Outside {
    /// A recorded reply if one fits, and otherwise whatever suits the request.
    #[default]
    Plausible,
    /// This JSON.
    Shaped {
        body: Value,
    },
    /// An answer for each kind of request.
    Routed {
        routes: Vec<Route>,
    },
    /// Each request is read, and its connection is then closed with no answer.
    Unreachable,
    Status {
        code: u16,
    },
    /// Each distinct request is redirected once, and a request for `location` is answered.
    Redirect {
        location: String,
    },
    /// The plausible reply, late.
    Slow {
        ms: u64,
    },
    Page {
        content_type: String,
        body: String,
    },
    /// This text, as the answer to a request and on a connection that speaks no HTTP. What such a connection sends
    /// is recorded as a request with no method.
    Script {
        body: String,
    },
    /// The plausible reply, behind a certificate from an authority that nobody trusts.
    UntrustedCertificate,
}

impl Outside {
    /// One of these is in each text that the stand-in makes up, and in nothing else of ours.
    pub const PHRASES: [&str; 2] = ["A sample.", "This is a sample page"];

    /// All the text that its answers may hold, but for recordings.
    pub fn made_up_text(&self) -> String {
        static PLAUSIBLE: LazyLock<String> = LazyLock::new(|| plausible::api_body().to_string());
        format!("{} {}", *PLAUSIBLE, serde_json::to_string(self).unwrap_or_default())
    }

    /// The JSON that an API answers with under [`Self::Plausible`].
    pub fn plausible_body() -> Value {
        plausible::api_body()
    }

    pub fn is_plausible(&self) -> bool {
        *self == Self::Plausible
    }
}

impl fmt::Display for Outside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("outside hosts ")?;
        match self {
            Self::Plausible => f.write_str("answer plausibly"),
            Self::Shaped { .. } | Self::Routed { .. } => f.write_str("answer with JSON made for this call"),
            Self::Unreachable => f.write_str("cannot be reached"),
            Self::Status { code } => write!(f, "answer with status {code}"),
            Self::Redirect { location } => write!(f, "redirect to {location}"),
            Self::Slow { ms } => write!(f, "answer after {ms} ms"),
            Self::Page { content_type, .. } => {
                write!(f, "answer with a {content_type} page made for this call")
            }
            Self::Script { .. } => f.write_str("answer with a script"),
            Self::UntrustedCertificate => f.write_str("present a certificate that is not trusted"),
        }
    }
}
