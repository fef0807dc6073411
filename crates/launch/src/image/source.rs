//! Gets an image from an archive, or from the machine's engine, into the cache.

use std::path::{Path, PathBuf};

use super::archive;
use crate::error::{Result, RunnerError};
use crate::packages::cache::{self, Notes, PackageRequest, Recipe, Resolution, digest_of_file};
use crate::packages::installer::{Installer, one_line};
use crate::planner::builder::PlanBuilder;

/// How Podman and Skopeo name an image in a file or a folder.
const TRANSPORTS: [&str; 3] = ["oci-archive:", "docker-archive:", "oci:"];

enum Source {
    /// An archive, or a folder that holds one's files.
    Files(PathBuf),
    /// An engine, and the image's id there.
    Engine(Installer, String),
}

/// The folder that holds the image's root and its config.
pub(super) fn fetch(plan: &mut PlanBuilder, engine: &'static str, image: &str) -> Result<PathBuf> {
    let named = TRANSPORTS.iter().find_map(|prefix| image.strip_prefix(prefix));
    let path = plan.absolute(named.unwrap_or(image));
    let (key, mut source) = if named.is_some() || image.starts_with(['.', '/']) || path.is_file() {
        let index = if path.is_dir() { path.join("index.json") } else { path.clone() };
        (digest_of_file(&index)?, Source::Files(path))
    } else {
        let installer = Installer::find(plan, engine, image, &[]);
        let no_image =
            |said: &str| RunnerError::NoImage { image: image.to_owned(), engine, said: one_line(said) };
        let mut command = installer.command().map_err(|_| no_image("it is not installed"))?;
        let id = installer
            .run(command.args(["image", "inspect", "--format", "{{.Id}}", "--", image]), no_image)?
            .stdout;
        (id.clone(), Source::Engine(installer, id.trim().to_owned()))
    };
    let request = PackageRequest {
        name: format!("the image {image}"),
        key: format!("image {key}"),
        is_pinned: true,
        is_offline: false,
    };
    cache::fetch(plan, &request, &mut source)
}

impl Recipe for Source {
    /// Its key is a digest already.
    fn resolve(&mut self, _: &Path, _: bool) -> Result<Resolution> {
        Ok(Resolution { versions: String::new(), is_stale: false })
    }

    fn install(&mut self, folder: &Path) -> Result<Notes> {
        let scratch = tempfile::tempdir_in(folder)?;
        let path = match self {
            Self::Files(path) => path.clone(),
            Self::Engine(installer, id) => {
                let file = scratch.path().join("image.tar");
                let mut command = installer.command()?;
                installer.run(command.args(["image", "save", "--output"]).arg(&file).arg(id), |said| {
                    installer.failed(said)
                })?;
                file
            }
        };
        archive::unpack(&path, scratch.path(), folder)
            .map_err(|error| RunnerError::bad_file(&path, error))?;
        Ok(Notes::default())
    }

    fn doing(&self) -> &'static str {
        "unpacking"
    }
}
