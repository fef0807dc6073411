//! What the backend has touched, so that it is neither put down to the target nor undone.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::processes::table::Owner;
use crate::constants::MARKER_PREFIX;
use crate::effect::{EffectKind, FileAction};

const MAX_FILES: usize = 100_000;
const MAX_ENDPOINTS: usize = 4096;
const NAME_SERVER_PORT: u16 = 53;

/// A listener or decoy at which an effect is seen, and which cannot tell whose it is.
#[derive(PartialEq, Eq, Hash)]
enum Endpoint {
    Port(u16),
    Decoy(PathBuf),
}

/// The files that the backend owns, and the endpoints that it and the target have each reached.
#[derive(Default)]
pub(crate) struct Footprint {
    /// What the backend has made or changed, and not removed.
    files: BTreeSet<PathBuf>,
    backend_endpoints: HashSet<Endpoint>,
    target_endpoints: HashSet<Endpoint>,
}

impl Footprint {
    pub fn note(&mut self, owner: Owner, kind: &EffectKind) {
        let endpoint = match kind {
            EffectKind::Connection { address, .. } => Endpoint::Port(address.port()),
            EffectKind::Program { path, .. } if is_marked(path) => Endpoint::Decoy(path.clone()),
            EffectKind::File(access) if access.error.is_none() => {
                if owner.is_backend() && access.action == FileAction::Delete {
                    self.files.remove(&access.real);
                } else if owner.is_backend()
                    && access.action.changes_something()
                    && self.files.len() < MAX_FILES
                {
                    self.files.insert(access.real.clone());
                }
                if !is_marked(&access.real) {
                    return;
                }
                Endpoint::Decoy(access.real.clone())
            }
            _ => return,
        };
        let endpoints =
            if owner.is_backend() { &mut self.backend_endpoints } else { &mut self.target_endpoints };
        if endpoints.len() < MAX_ENDPOINTS {
            endpoints.insert(endpoint);
        }
    }

    /// Whether only the backend can have caused this. In doubt it is the target's, which so cannot hide.
    pub fn explains(&self, kind: &EffectKind) -> bool {
        let endpoint = match kind {
            EffectKind::Lookup { .. } => Endpoint::Port(NAME_SERVER_PORT),
            EffectKind::Request(request) => Endpoint::Port(request.port),
            EffectKind::DecoyRead { path }
            | EffectKind::DecoyListed { path }
            | EffectKind::DecoyChanged { path } => Endpoint::Decoy(path.clone()),
            _ => return false,
        };
        self.backend_endpoints.contains(&endpoint)
            && !self.target_endpoints.contains(&endpoint)
            && self.target_endpoints.len() < MAX_ENDPOINTS
    }

    /// Decoys last for one input. A connection may be kept open for the next.
    pub fn forget_decoys(&mut self) {
        for endpoints in [&mut self.backend_endpoints, &mut self.target_endpoints] {
            endpoints.retain(|endpoint| matches!(endpoint, Endpoint::Port(_)));
        }
    }

    pub fn owns(&self, path: &Path) -> bool {
        self.files.contains(path)
    }

    pub fn owns_something_in(&self, folder: &Path) -> bool {
        self.files.range(folder.to_owned()..).next().is_some_and(|path| path.starts_with(folder))
    }
}

fn is_marked(path: &Path) -> bool {
    path.to_string_lossy().contains(MARKER_PREFIX)
}
