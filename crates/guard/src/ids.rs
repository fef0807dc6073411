//! Random ids, and digests.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use sha2::{Digest, Sha256};

/// A word that neither side of a connection can guess.
pub(crate) fn nonce() -> String {
    format!("{:016x}", RandomState::new().hash_one(Instant::now()))
}

/// SHA-256, in hexadecimal.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(bytes))
}
