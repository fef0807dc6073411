//! Stands in for an editable install, which would run the project's build backend.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use super::project::{Project, strings_in};

/// The start of a script that runs under the Python beside it, wherever its environment is moved to.
const RELOCATABLE: &str = "#!/bin/sh\n'''exec' \"$(dirname -- \"$0\")\"/'python' \"$0\" \"$@\"\n' '''";

/// The files that make a project importable from where it lies.
#[derive(Debug)]
pub(super) struct Unbuilt {
    name: String,
    version: String,
    import_folders: Vec<PathBuf>,
    scripts: Vec<(String, String)>,
}

fn is_plain(word: &str) -> bool {
    !word.is_empty()
        && !word.starts_with('.')
        && word.chars().all(|c| c.is_alphanumeric() || "._-+!".contains(c))
}

/// The folders that hold a project's top-level packages, as the common backends are told or assume.
fn import_folders(project: &Project) -> Vec<PathBuf> {
    let mut named = project.strings("tool.setuptools.packages.find.where");
    named.extend(strings_in(project.get("tool.setuptools.package-dir").and_then(|folders| folders.get(""))));
    named.extend(project.strings("tool.uv.build-backend.module-root"));
    named.extend(project.strings("tool.pdm.build.package-dir"));
    let packages = project.strings("tool.hatch.build.targets.wheel.packages");
    let folder_of = |it: &String| it.trim_end_matches('/').rsplit_once('/').unwrap_or_default().0.to_owned();
    named.extend(packages.iter().map(folder_of));
    named.extend(["src", ""].map(str::to_owned));
    let inner =
        named.iter().filter(|it| Path::new(it).components().all(|it| matches!(it, Component::Normal(_))));
    let folders = inner.map(|inner| project.folder.join(inner).components().collect::<PathBuf>());
    folders.filter(|folder| folder.is_dir() && !folder.to_string_lossy().contains(['\n', '\r'])).collect()
}

impl Unbuilt {
    pub fn of(project: &Project) -> Self {
        let plain = |text: Option<&str>, otherwise: &str| {
            text.filter(|it| is_plain(it)).unwrap_or(otherwise).to_owned()
        };
        Self {
            name: plain(Some(&project.name().replace('-', "_")), "project"),
            version: plain(project.text("project.version"), "0"),
            import_folders: import_folders(project),
            scripts: project.scripts(),
        }
    }

    pub fn write(&self, venv: &Path, site: &Path) -> io::Result<()> {
        let Self { name, version, .. } = self;
        let lines: String =
            self.import_folders.iter().map(|folder| format!("{}\n", folder.display())).collect();
        create(&site.join(format!("_{name}.pth")), &lines)?;
        let mut record = String::new();
        for (script, entry) in self.scripts.iter().filter(|(script, _)| is_plain(script)) {
            let entry = entry.split('[').next().and_then(|entry| entry.split_once(':'));
            let Some((module, function)) = entry.map(|(left, right)| (left.trim(), right.trim())) else {
                continue;
            };
            let top = function.split('.').next().unwrap_or_default();
            let text =
                format!("{RELOCATABLE}\nimport sys\nfrom {module} import {top}\nsys.exit({function}())\n");
            create(&venv.join("bin").join(script), &text)?;
            record += &format!("../../../bin/{script},,\n");
        }
        // Servers commonly ask `importlib.metadata` for their own version.
        let info = site.join(format!("{name}-{version}.dist-info"));
        fs::create_dir_all(&info)?;
        let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
        create(&info.join("METADATA"), &metadata)?;
        create(&info.join("RECORD"), &record)
    }
}

/// Keeps a file that is there already: `bin/python` is a link to the user's interpreter.
fn create(path: &Path, text: &str) -> io::Result<()> {
    match OpenOptions::new().write(true).create_new(true).mode(0o755).open(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        opened => opened?.write_all(text.as_bytes()),
    }
}
