//! The revisions of the protocol.

/// A revision of MCP. Later ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::IntoStaticStr)]
pub enum Revision {
    #[strum(serialize = "2024-11-05")]
    V2024_11_05,
    #[strum(serialize = "2025-03-26")]
    V2025_03_26,
    #[strum(serialize = "2025-06-18")]
    V2025_06_18,
    #[strum(serialize = "2025-11-25")]
    V2025_11_25,
    #[strum(serialize = "2026-07-28")]
    V2026_07_28,
}

impl Revision {
    /// Every revision, oldest first.
    pub const ALL: [Revision; 5] =
        [Self::V2024_11_05, Self::V2025_03_26, Self::V2025_06_18, Self::V2025_11_25, Self::V2026_07_28];

    /// The date that names the revision on the wire.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether a connection starts with `initialize`. If not, each request says who is asking.
    pub(crate) fn has_handshake(self) -> bool {
        self < Self::V2026_07_28
    }

    /// The revision to speak to a server that answered `initialize` with `version`. Servers name drafts
    /// and made-up dates, and their tools work all the same.
    pub(crate) fn nearest(version: &str) -> Revision {
        Self::ALL
            .into_iter()
            .rfind(|known| known.as_str() == version || (known.has_handshake() && known.as_str() < version))
            .unwrap_or(Self::V2024_11_05)
    }
}
