//! SHA-256 digests, which name stored files and tell whether something has changed.

use sha2::{Digest, Sha256};

/// The digest of a value's JSON, in hexadecimal.
pub fn digest(value: &impl serde::Serialize) -> String {
    hex(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default()))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
