//! Finds the project that a file belongs to, and mounts it with what it links to.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::places::{
    children, extension_of, has_private_name, is_installed, is_javascript, is_listed, is_source, is_system,
    name_of,
};
use super::plan::Plan;
use crate::secrets::is_generated;

pub(super) const PYTHON_MARKERS: &str = "pyproject.toml setup.py setup.cfg requirements.txt Pipfile";
const NODE_MARKERS: &str = "package.json deno.json deno.jsonc";
const OTHER_MARKERS: &str = "Cargo.toml go.mod Gemfile composer.json pom.xml build.gradle build.gradle.kts";
const MAX_ENTRIES_SEARCHED_FOR_LINKS: usize = 5_000;

pub(super) fn has_marker(folder: &Path, markers: &str) -> bool {
    markers.split_whitespace().any(|marker| folder.join(marker).is_file())
}

pub(super) fn is_package(folder: &Path) -> bool {
    [PYTHON_MARKERS, NODE_MARKERS, OTHER_MARKERS].iter().any(|markers| has_marker(folder, markers))
}

/// The `node_modules/NAME` or `node_modules/@SCOPE/NAME` that holds a path.
fn installed_node_package(path: &Path) -> Option<&Path> {
    path.ancestors().find(|candidate| {
        let mut above = candidate.ancestors().skip(1).map(name_of);
        let (parent, grandparent) = (above.next().unwrap_or_default(), above.next().unwrap_or_default());
        candidate.is_dir()
            && (parent == "node_modules" || (parent.starts_with('@') && grandparent == "node_modules"))
    })
}

impl Plan<'_> {
    /// The nearest package root at or above a canonical path, in the language of that path.
    pub(super) fn package_root(&self, path: &Path) -> Option<PathBuf> {
        if let Some(package) = installed_node_package(path) {
            return Some(package.to_owned());
        }
        let is_root = |folder: &&Path| match extension_of(path) {
            "py" => has_marker(folder, PYTHON_MARKERS),
            _ if is_javascript(path) => has_marker(folder, NODE_MARKERS),
            _ => is_package(folder),
        };
        // Build tools leave a package.json in their output, only to set the module type.
        let is_output = |folder: &Path| {
            is_listed(name_of(folder), "dist build out esm cjs")
                && folder.ancestors().skip(1).take(2).any(is_package)
        };
        let folders = path.ancestors().take_while(|folder| !self.places.is_broad(folder));
        folders.filter(is_root).find(|folder| !is_output(folder)).map(Path::to_owned)
    }

    /// Mounts a canonical script or folder of the server's code, with its project.
    pub(super) fn add_code(&mut self, path: &Path) {
        if let Some(venv) = path.ancestors().find(|above| super::places::is_pure_venv(above)) {
            self.add_venv(venv);
            if let Some(package) = path.ancestors().find(|p| p.parent().map(name_of) == Some("site-packages"))
            {
                self.add_own_code(package);
            }
            return;
        }
        let root = self.package_root(path);
        if root.is_none() && is_system(path) && !path.starts_with("/usr/src") {
            return self.add_own_code(path);
        }
        let is_outside_modules = |folder: &&Path| folder.is_dir() && !folder.join("__init__.py").is_file();
        let own_folder =
            path.ancestors().find(is_outside_modules).filter(|folder| !self.places.is_broad(folder));
        let module = path.ancestors().take_while(|p| !is_outside_modules(p)).filter(|p| p.is_dir()).last();
        match root.as_deref().or(own_folder).or(module.filter(|module| !self.places.is_broad(module))) {
            Some(root) => self.add_project(root),
            None if path.is_file() => self.add_loose_script(path),
            None => self.warn_not_followed(path, path),
        }
    }

    /// A script in a home, /tmp or the like comes with the source files beside it, and nothing else.
    fn add_loose_script(&mut self, script: &Path) {
        let Some(folder) = script.parent() else { return };
        let is_same_language = |other: &Path| {
            is_source(other)
                && (extension_of(other) == extension_of(script)
                    || (is_javascript(other) && is_javascript(script)))
        };
        self.mount(script, true);
        self.add_own_code(script);
        for sibling in children(folder).into_iter().filter(|_| name_of(folder) != "bin") {
            let is_plain_file =
                sibling.is_file() && !sibling.is_symlink() && !name_of(&sibling).starts_with('.');
            if is_plain_file && is_same_language(&sibling) {
                self.mount(&sibling, true);
                self.add_own_code(&sibling);
            }
        }
        if is_javascript(script) {
            self.mount_if_plain(&folder.join("package.json"), true);
            self.add_node_modules(folder);
        }
    }

    /// Mounts a canonical project folder as the server's own code.
    pub(super) fn add_project(&mut self, root: &Path) {
        self.add_own_code(root);
        self.add_dependency(root);
    }

    pub(super) fn add_dependency(&mut self, root: &Path) {
        if !self.first_visit("package", root) {
            return;
        }
        self.mount(root, !is_installed(root));
        if self.is_off_limits(root) {
            return;
        }
        let entries = children(root);
        if has_marker(root, NODE_MARKERS) || entries.iter().any(|entry| is_javascript(entry)) {
            self.add_node_modules(root);
        }
        if !is_installed(root) {
            for venv in entries.iter().filter(|entry| entry.join("pyvenv.cfg").is_file()) {
                if let Some(venv) = self.follow(venv, venv, super::places::is_pure_venv) {
                    self.add_venv(&venv);
                    self.add_python(&venv.join("bin/python"));
                }
            }
            self.follow_links_in(root);
        }
    }

    fn follow_links_in(&mut self, root: &Path) {
        let mut pending = VecDeque::from(children(root));
        for _ in 0..MAX_ENTRIES_SEARCHED_FOR_LINKS {
            let Some(entry) = pending.pop_front() else { break };
            if name_of(&entry) == ".git" || has_private_name(&entry) || self.request.workspace == Some(&entry)
            {
                continue;
            }
            if entry.is_symlink() {
                self.follow_project_link(root, &entry);
            } else if entry.is_dir() && !is_generated(&entry) {
                pending.extend(children(&entry));
            }
        }
    }

    fn follow_project_link(&mut self, root: &Path, link: &Path) {
        let is_code = |real: &Path| is_package(real) || has_marker(real, "__init__.py index.js index.ts");
        let Ok(real) = link.canonicalize() else { return };
        if real.starts_with(root) || is_system(&real) {
            return;
        }
        let is_narrow = !self.places.is_broad(&real);
        let is_source_file =
            |real: &Path| real.is_file() && is_source(real) && !name_of(real).starts_with('.');
        match self.follow(link, link, |real| is_narrow && (is_code(real) || is_source_file(real))) {
            Some(file) if file.is_file() => self.mount(&file, true),
            Some(folder) => self.add_project(&folder),
            None => {}
        }
    }
}
