//! What the tests share: a folder to work in, the fixtures, and a finished run.

pub mod fixtures;
pub mod processes;
mod run;
mod talker;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub use run::{Finding, Report, Run, Running};
pub use talker::{TIMEOUT, Talker};

/// The workspace of every scene, relative to it.
pub const WORKSPACE: &str = "data";

/// A temporary folder where the user types commands, with a small workspace in it.
pub struct Scene {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Scene {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("scene-").rand_bytes(10).tempdir().unwrap();
        let scene = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        scene.write("data/hello.txt", "hello world\n");
        scene.write("data/note.md", "# Note\n");
        scene
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// A word that marks the command lines of this test's processes and no others.
    pub fn label(&self) -> &str {
        self.root.file_name().unwrap().to_str().unwrap()
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn write_script(&self, relative: &str, body: &str) {
        self.write(relative, format!("#!/bin/sh\n{body}\n"));
        self.shell(&format!("chmod +x {relative}"));
    }

    /// Copies a folder of fixtures, for a test that changes it or adds to it.
    pub fn copy_fixture(&self, fixture: &str, to: &str) {
        let source = format!("{}/.", fixtures::staged(fixture));
        assert!(self.command("cp").args(["-RP", &source, to]).status().unwrap().success());
    }

    pub fn shell(&self, script: &str) {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "`{script}` failed: {output:?}");
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).env("PATH", search_path()).env("XDG_CACHE_HOME", cache_folder());
        command.env_remove("CLICOLOR_FORCE").env_remove("FORCE_COLOR");
        command
    }

    /// `toolcanary ARGUMENTS [-- SERVER...]`, with the arguments split at spaces.
    pub fn toolcanary(&self, arguments: &str, server: &[String]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_toolcanary"));
        command.args(arguments.split_whitespace());
        if !server.is_empty() {
            command.arg("--").args(server);
        }
        command
    }

    pub fn run(&self, arguments: &str, server: &[String]) -> Run {
        Run::of(&mut self.toolcanary(arguments, server))
    }

    /// A scan with a JSON report, by a user whose home is `home/`.
    pub fn scan(&self, flags: &str, server: &[String]) -> Run {
        let mut command = self.toolcanary(&format!("scan --format json {flags}"), server);
        for name in ["XDG_CONFIG_HOME", "APPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR"] {
            command.env_remove(name);
        }
        // A version manager finds its interpreters through the home.
        if server.is_empty() && !flags.contains("--launch") {
            command.env("HOME", self.path("home"));
        }
        Run::of(&mut command)
    }

    /// A repeatable search with a JSON report.
    pub fn fuzz(&self, flags: &str, server: &[String]) -> Run {
        self.run(&format!("{} --format json", fuzz_arguments(flags)), server)
    }
}

pub fn fuzz_arguments(flags: &str) -> String {
    format!("fuzz --fresh --seed 1 --jobs 1 --workspace {WORKSPACE} {flags}")
}

/// The user's PATH, after the programs that `scripts/setup` had to install locally.
pub fn search_path() -> String {
    format!("{}:{}", fixtures::test_env().join("bin").display(), env::var("PATH").unwrap())
}

/// Keeps the tests out of the user's own cache.
pub fn cache_folder() -> PathBuf {
    let folder = fixtures::test_env().join("cache");
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

/// Everything under a folder, with the content of its files. Other tests may be changing it meanwhile.
pub fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut entries = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(kind) = entry.file_type() else { continue };
        if kind.is_dir() {
            entries.extend(snapshot(&entry.path()));
        }
        let content = if kind.is_file() { fs::read(entry.path()).unwrap_or_default() } else { Vec::new() };
        entries.insert(entry.path(), content);
    }
    entries
}
