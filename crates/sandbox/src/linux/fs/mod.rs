//! A sandbox's file system: laying it out, reaching into it, and putting it back as it was.

pub(crate) mod base_files;
pub(crate) mod layout;
pub(crate) mod root;
pub(crate) mod snapshot;
mod written;
