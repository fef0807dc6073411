mod commands;
mod layouts;
mod runners;
mod untrusted;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::{Downloads, LaunchError, LaunchRequest, Plan};

const ELF: &str = "\x7fELF";

/// A home with a Node and a Python of its own. In every text, `~` stands for it.
struct Home {
    _folder: tempfile::TempDir,
    root: PathBuf,
    host_env: BTreeMap<String, String>,
    given_env: BTreeMap<String, String>,
    mounts: Vec<PathBuf>,
    workspace: Option<PathBuf>,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("home");
        let mut home = Self {
            _folder: folder,
            root,
            host_env: BTreeMap::new(),
            given_env: BTreeMap::new(),
            mounts: Vec::new(),
            workspace: None,
        };
        home.set("HOME", "~");
        home.set("PATH", "~/.local/bin:~/node/bin:~/py/bin:/bin");
        home.files("~/.ssh/id_rsa ~/.aws/credentials ~/diary/notes.txt ~/node/include/node/v8.h");
        home.program("~/node/bin/node", ELF);
        home.python("~/py");
        home
    }

    fn expand(&self, text: &str) -> String {
        text.replace('~', self.root.to_str().unwrap())
    }

    fn path(&self, text: &str) -> PathBuf {
        self.expand(text).into()
    }

    fn set(&mut self, name: &str, value: &str) {
        self.host_env.insert(name.into(), self.expand(value));
    }

    fn write(&self, path: &str, content: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), self.expand(content)).unwrap();
    }

    fn files(&self, paths: &str) {
        for path in paths.split_whitespace() {
            self.write(path, "");
        }
    }

    fn program(&self, path: &str, content: &str) {
        self.write(path, content);
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn link(&self, path: &str, target: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        symlink(self.path(target), self.path(path)).unwrap();
    }

    fn python(&self, prefix: &str) {
        self.program(&format!("{prefix}/bin/python3.12"), ELF);
        self.link(&format!("{prefix}/bin/python3"), "python3.12");
        self.files(&format!("{prefix}/lib/python3.12/os.py"));
    }

    /// Returns its site-packages.
    fn venv(&self, venv: &str) -> String {
        self.write(&format!("{venv}/pyvenv.cfg"), "home = ~/py/bin\n");
        self.link(&format!("{venv}/bin/python"), "~/py/bin/python3");
        let site = format!("{venv}/lib/python3.12/site-packages");
        fs::create_dir_all(self.path(&site)).unwrap();
        site
    }

    fn resolve_words(&self, typed_in: &str, words: &[&str]) -> Result<Plan, LaunchError> {
        crate::plan(&LaunchRequest {
            command: &words.iter().map(|word| self.expand(word)).collect::<Vec<_>>(),
            typed_in: &self.path(typed_in),
            workspace: self.workspace.as_deref(),
            mounts: &self.mounts,
            host_env: &self.host_env,
            given_env: &self.given_env,
            cache: Some(&self.path("~/.cache/toolcanary")),
            downloads: Downloads::default(),
            has_secret_name: |_| false,
        })
    }

    fn launch(&self, typed_in: &str, command: &str) -> Plan {
        self.resolve_words(typed_in, &command.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn error(&self, typed_in: &str, command: &str) -> String {
        self.resolve_words(typed_in, &command.split(' ').collect::<Vec<_>>()).unwrap_err().to_string()
    }

    fn short<T: AsRef<std::ffi::OsStr>>(&self, words: impl IntoIterator<Item = T>) -> String {
        let words: Vec<_> =
            words.into_iter().map(|word| word.as_ref().to_str().unwrap().to_owned()).collect();
        words.join(" ").replace(self.root.to_str().unwrap(), "~")
    }

    /// The mounts other than the two interpreters. A `*` marks those that hold user files.
    fn mounted(&self, launch: &Plan) -> String {
        let mounts =
            launch.mounts.iter().filter(|m| m.path != self.path("~/node") && m.path != self.path("~/py"));
        self.short(
            mounts.map(|m| format!("{}{}", m.path.display(), if m.holds_user_files { "*" } else { "" })),
        )
    }
}
