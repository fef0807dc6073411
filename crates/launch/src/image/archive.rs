//! Reads an image as the OCI image layout and `docker save` lay it out.

use std::fs;
use std::io::{self, Error};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::layer::{self, Budget};
use crate::paths::{Resolved, text_of};

/// What an unpacked image's folder holds.
pub(super) const ROOT: &str = "root";
pub(super) const CONFIG: &str = "config.json";
/// An index may lead to another, for each platform.
const MAX_INDEXES: usize = 4;

/// Unpacks the image at `path` into `folder`.
pub(super) fn unpack(path: &Path, scratch: &Path, folder: &Path) -> io::Result<()> {
    let mut files = path.to_owned();
    if !path.is_dir() {
        files = scratch.join("files");
        fs::create_dir(&files)?;
        layer::extract(path, &files.canonicalize()?, &mut Budget::default())?;
    }
    let files = Files(files.canonicalize()?);
    let (config, layers) = files.as_docker().or_else(|| files.as_oci()).ok_or_else(|| {
        Error::other(
            "it holds no whole image for this machine, as `docker save` or `podman save` would write",
        )
    })?;
    fs::write(folder.join(CONFIG), config["config"].to_string())?;
    fs::create_dir(folder.join(ROOT))?;
    let (root, mut budget) = (folder.join(ROOT).canonicalize()?, Budget::default());
    layers.iter().try_for_each(|file| layer::apply(file, &root, &mut budget))
}

/// The files of an archive. No name or link in them leads out.
struct Files(PathBuf);

impl Files {
    fn file(&self, name: &str) -> Option<PathBuf> {
        Resolved::within(&self.0, Path::new(name)).filter(|it| it.is_file())
    }

    fn json(&self, name: &str) -> Option<Value> {
        serde_json::from_str(&text_of(&self.file(name)?)).ok()
    }

    /// The config, and the layers from the lowest up.
    fn as_docker(&self) -> Option<(Value, Vec<PathBuf>)> {
        let manifest = &self.json("manifest.json")?[0];
        let layers = manifest["Layers"].as_array()?.iter().map(|name| self.file(name.as_str()?));
        self.json(manifest["Config"].as_str()?).zip(layers.collect())
    }

    fn as_oci(&self) -> Option<(Value, Vec<PathBuf>)> {
        let blob =
            |descriptor: &Value| Some(format!("blobs/{}", descriptor["digest"].as_str()?.replace(':', "/")));
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let suits =
            |it: &&Value| it["platform"]["architecture"].as_str().is_none_or(|own| own == architecture);
        let inner = |index: &Value| {
            index["manifests"].as_array()?.iter().filter(suits).find_map(|it| self.json(&blob(it)?))
        };
        let manifest = std::iter::successors(self.json("index.json"), inner).take(MAX_INDEXES + 1).last()?;
        let layers = manifest["layers"].as_array()?.iter().map(|it| self.file(&blob(it)?));
        self.json(&blob(&manifest["config"])?).zip(layers.collect())
    }
}
