//! What the backend has touched, so that it is neither put down to the target nor undone.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::MARKER_PREFIX;
use crate::census::Party;
use crate::effect::{EffectKind, FileAction};

const MOST_FILES: usize = 100_000;
const MOST_PLACES: usize = 4096;
const NAME_SERVER_PORT: u16 = 53;

/// Where an effect can be seen from the receiving end, which cannot tell whose it is.
#[derive(PartialEq, Eq, Hash)]
enum Place {
    Port(u16),
    Decoy(PathBuf),
}

#[derive(Default)]
pub(crate) struct Footprint {
    /// What the backend has made or changed, and not removed.
    files: BTreeSet<PathBuf>,
    backend_places: HashSet<Place>,
    target_places: HashSet<Place>,
}

impl Footprint {
    pub fn note(&mut self, party: Party, kind: &EffectKind) {
        let place = match kind {
            EffectKind::Connection { address, .. } => Place::Port(address.port()),
            EffectKind::Program { path, .. } if is_marked(path) => Place::Decoy(path.clone()),
            EffectKind::File(access) if access.error.is_none() => {
                if party.is_backend() && access.action == FileAction::Delete {
                    self.files.remove(&access.real);
                } else if party.is_backend()
                    && access.action.changes_something()
                    && self.files.len() < MOST_FILES
                {
                    self.files.insert(access.real.clone());
                }
                if !is_marked(&access.real) {
                    return;
                }
                Place::Decoy(access.real.clone())
            }
            _ => return,
        };
        let places = if party.is_backend() { &mut self.backend_places } else { &mut self.target_places };
        if places.len() < MOST_PLACES {
            places.insert(place);
        }
    }

    /// Whether only the backend can have caused this. In doubt it is the target's, which so cannot hide.
    pub fn explains(&self, kind: &EffectKind) -> bool {
        let place = match kind {
            EffectKind::Lookup { .. } => Place::Port(NAME_SERVER_PORT),
            EffectKind::Request(request) => Place::Port(request.port),
            EffectKind::DecoyRead { path }
            | EffectKind::DecoyListed { path }
            | EffectKind::DecoyChanged { path } => Place::Decoy(path.clone()),
            _ => return false,
        };
        self.backend_places.contains(&place)
            && !self.target_places.contains(&place)
            && self.target_places.len() < MOST_PLACES
    }

    /// Decoys last for one input. A connection may be kept open for the next.
    pub fn forget_decoys(&mut self) {
        for places in [&mut self.backend_places, &mut self.target_places] {
            places.retain(|place| matches!(place, Place::Port(_)));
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
