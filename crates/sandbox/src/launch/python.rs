//! What Python searches when it imports: virtual environments, site folders and editable installs.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::package::{PYTHON_MARKERS, has_marker};
use super::places::{
    children, extension_of, is_executable, is_installed, is_pure_venv, name_of, text_of, word_for,
};
use super::plan::Plan;

static QUOTED_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"'(/[^'\n]+)'|"(/[^"\n]+)""#).expect("a valid pattern"));
static ENTRY_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*from ([\w.]+) import ").expect("a valid pattern"));

pub(super) fn is_python(name: &str) -> bool {
    let version = name.strip_prefix("python").or(name.strip_prefix("pypy"));
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || ".t".contains(c)))
}

/// The `lib/python3.N` folders of a prefix.
pub(super) fn library_folders(prefix: &Path) -> Vec<PathBuf> {
    children(&prefix.join("lib")).into_iter().filter(|folder| is_python(name_of(folder))).collect()
}

pub(super) fn site_folders(prefix: &Path) -> Vec<PathBuf> {
    let libraries = [library_folders(prefix), library_folders(&prefix.join("local"))].concat();
    let folders =
        libraries.into_iter().flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")]);
    folders.filter(|folder| folder.is_dir()).collect()
}

/// The virtual environment whose `bin` folder holds a program.
pub(super) fn venv_of(program: &Path) -> Option<PathBuf> {
    let venv = program.parent()?.canonicalize().ok()?.parent()?.to_owned();
    venv.join("pyvenv.cfg").is_file().then_some(venv)
}

pub(super) fn venv_setting(venv: &Path, name: &str) -> Option<String> {
    let settings = text_of(&venv.join("pyvenv.cfg"));
    let (_, value) =
        settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}

fn is_source_root(path: &Path) -> bool {
    let holds_code = |folder: &Path| children(folder).iter().any(|child| extension_of(child) == "py");
    let is_in_project = path.ancestors().take(3).any(|folder| has_marker(folder, PYTHON_MARKERS));
    (path.is_file() && extension_of(path) == "py" && is_in_project)
        || has_marker(path, PYTHON_MARKERS)
        || path.join("__init__.py").is_file()
        || (is_in_project && (name_of(path) == "src" || holds_code(path)))
        || children(path).iter().any(|child| !child.is_symlink() && child.join("__init__.py").is_file())
}

impl Plan<'_> {
    /// Mounts a canonical virtual environment, and the interpreter that it was made from.
    pub(super) fn add_venv(&mut self, venv: &Path) {
        if !self.first_visit("venv", venv) {
            return;
        }
        if is_pure_venv(venv) && self.places.refusal(venv).is_none() {
            self.mount(venv, false);
        } else {
            for part in ["pyvenv.cfg", "bin", "lib"] {
                self.mount_if_plain(&venv.join(part), part == "bin");
            }
        }
        let home = venv_setting(venv, "home").map(|home| venv.join(home));
        let bases = home.into_iter().flat_map(|home| [home.join("python3"), home.join("python")]);
        for python in bases.filter(|base| base.exists()).take(1).chain([venv.join("bin/python")]) {
            if let Some(real) =
                self.follow(venv, &python, |real| is_executable(real) && is_python(name_of(real)))
            {
                self.add_interpreter_files(&real);
            }
        }
    }

    /// Mounts what the Python at this path imports from.
    pub(super) fn add_python(&mut self, python: &Path) {
        let venv = venv_of(python);
        let mut sites = venv.as_deref().map(site_folders).unwrap_or_default();
        let sees_base =
            |venv: &Path| venv_setting(venv, "include-system-site-packages").is_some_and(|v| v == "true");
        if let Ok(real) = python.canonicalize()
            && venv.as_deref().is_none_or(sees_base)
        {
            sites.extend(self.user_sites(&real));
            sites.extend(real.ancestors().nth(2).map(site_folders).unwrap_or_default());
        }
        for site in sites {
            if let Some(site) = self.follow(&site, &site, is_installed) {
                self.add_site(&site);
            }
        }
    }

    fn user_sites(&mut self, python: &Path) -> Vec<PathBuf> {
        let variables = [self.request.given_env, self.request.host_env];
        let chosen =
            variables.iter().find_map(|env| env.get("PYTHONUSERBASE")).map(|base| self.absolute(base));
        let Some(base) = chosen.or_else(|| self.places.home.as_ref().map(|home| home.join(".local"))) else {
            return Vec::new();
        };
        let mut sites = site_folders(&base);
        if name_of(python).contains('.') {
            sites.retain(|site| site.parent().map(name_of) == Some(name_of(python)));
        }
        if !sites.is_empty() {
            self.env.insert("PYTHONUSERBASE".to_owned(), word_for(&base));
        }
        sites
    }

    fn add_site(&mut self, site: &Path) {
        if !self.first_visit("site", site) {
            return;
        }
        self.mount(site, false);
        self.module_folders.push(site.to_owned());
        for file in children(site) {
            let sources: Vec<PathBuf> = match extension_of(&file) {
                "pth" | "egg-link" => text_of(&file)
                    .lines()
                    .map(str::trim)
                    .filter(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("import "))
                    .map(|line| site.join(line))
                    .collect(),
                "py" if name_of(&file).trim_start_matches('_').starts_with("editable_") => QUOTED_PATH
                    .captures_iter(&text_of(&file))
                    .map(|found| PathBuf::from(found.extract::<1>().1[0]))
                    .map(|path| if path.exists() { path } else { path.with_extension("py") })
                    .collect(),
                _ => continue,
            };
            for source in sources {
                self.add_editable(&file, &source);
            }
        }
    }

    fn add_editable(&mut self, named_by: &Path, source: &Path) {
        let is_narrow = source.canonicalize().is_ok_and(|real| !self.places.is_broad(&real));
        let looks_right = |real: &Path| is_narrow && (is_installed(real) || is_source_root(real));
        let Some(source) = self.follow(named_by, source, looks_right) else { return };
        if is_installed(&source) {
            return self.mount(&source, false);
        }
        let near = source.ancestors().take(3).take_while(|folder| !self.places.is_broad(folder));
        let root = near.into_iter().find(|folder| has_marker(folder, PYTHON_MARKERS)).unwrap_or(&source);
        self.add_project(root);
    }

    /// Handles `python -m MODULE`, which on the host finds modules in the folder where it was typed.
    pub(super) fn add_main_module(&mut self, module: &str) {
        let typed_in = &self.folder.clone();
        let top = module.split('.').next().unwrap_or_default();
        let holds_code = |folder: &Path| {
            let inner = typed_in.join(module.replace('.', "/"));
            folder.join("__init__.py").is_file()
                || has_marker(&inner, "__main__.py")
                || inner.with_extension("py").is_file()
        };
        let local = [typed_in.join(top), typed_in.join(format!("{top}.py"))];
        let local = local.into_iter().find(|path| !top.is_empty() && path.exists() && holds_code(path));
        let Some(local) = local else { return self.add_distribution_of(module) };
        let Some(real) = self.follow(&local, &local, |real| real.is_dir() || extension_of(real) == "py")
        else {
            return;
        };
        let entry = real.join("__init__.py");
        self.add_code(if entry.is_file() { &entry } else { &real });
        let rest = self.env.get("PYTHONPATH").map(|rest| format!(":{rest}")).unwrap_or_default();
        self.env.insert("PYTHONPATH".to_owned(), format!("{}{rest}", typed_in.display()));
    }

    /// Takes the distribution behind an installed console script for the server's own code.
    pub(super) fn add_console_script(&mut self, script: &Path) {
        for import in ENTRY_IMPORT.captures_iter(&text_of(script)) {
            self.add_distribution_of(&import[1]);
        }
    }

    fn add_distribution_of(&mut self, module: &str) {
        let inner = module.replace('.', "/");
        let files = [format!("{inner}.py"), format!("{inner}/__init__.py"), format!("{inner}/__main__.py")];
        let mut candidates =
            self.module_folders.iter().flat_map(|site| files.iter().map(move |file| (site, file)));
        let Some((site, file)) = candidates.find(|(site, file)| site.join(file).is_file()) else { return };
        let site = site.clone();
        let records = children(&site).into_iter().filter(|entry| extension_of(entry) == "dist-info");
        let mut records = records.map(|entry| text_of(&entry.join("RECORD")));
        let row = format!("{file},");
        let record = records.find(|record| record.lines().any(|line| line.starts_with(&row))).unwrap_or(row);
        let sources =
            record.lines().filter_map(|line| line.split(',').next()).filter(|file| file.ends_with(".py"));
        let tops =
            sources.filter_map(|file| file.split('/').next()).filter(|top| !["", ".", ".."].contains(top));
        for top in tops.collect::<std::collections::BTreeSet<_>>() {
            self.add_own_code(&site.join(top));
        }
    }
}
