//! Runs tiny scripts under the instrumentation, with a temporary folder standing in for the sandbox's `/`.

mod node;
mod python;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::map::Coverage;
use super::{Instrumentation, extend_environment};

struct Project {
    coverage: Coverage,
    instrumentation: Instrumentation,
    user_env: BTreeMap<String, String>,
    root: TempDir,
}

impl Project {
    /// The files are written below the project's folder, which is the own code.
    fn new(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("project");
        for (name, content) in files {
            write(&folder.join(name), content.as_bytes());
        }
        let project = Self {
            coverage: Coverage::new().unwrap(),
            instrumentation: Instrumentation::prepare(&[folder], Some(&root.path().join("cache"))),
            user_env: BTreeMap::new(),
            root,
        };
        for (path, content) in project.instrumentation.files(None) {
            write(&project.inside(&path), &content);
        }
        for (host, path) in project.instrumentation.mounts() {
            symlink(host, project.inside(&path)).unwrap();
        }
        let descriptor = project.coverage.descriptor().as_raw_fd();
        let map = format!("/proc/{}/fd/{descriptor}", std::process::id());
        symlink(map, project.inside(Coverage::MAP_PATH.as_ref())).unwrap();
        project
    }

    fn inside(&self, path: &Path) -> PathBuf {
        self.root.path().join(path.strip_prefix("/").unwrap())
    }

    fn folder(&self) -> PathBuf {
        self.root.path().join("project")
    }

    fn bare_command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.folder());
        command.envs(&self.user_env);
        command
    }

    fn instrumented_command(&self, line: &str) -> Command {
        let mut command = self.bare_command(line);
        let mut env = self.user_env.clone();
        extend_environment(&mut env, &[]);
        let home = self.inside("/.toolcanary".as_ref());
        for (name, value) in env {
            command.env(name, value.replace("/.toolcanary", home.to_str().unwrap()));
        }
        command
    }

    /// Sends each request as a line, and takes the map as soon as a line comes back.
    fn slots(&mut self, line: &str, requests: &[&str]) -> Vec<Vec<u16>> {
        let mut command = self.instrumented_command(line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let mut input = server.stdin.take().unwrap();
        let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut call = |request: &&str| {
            input.write_all(format!("{request}\n").as_bytes()).unwrap();
            replies.next().expect(line).unwrap();
            self.coverage.take()
        };
        call(&"warm-up");
        let slots = requests.iter().map(call).collect();
        drop(input);
        assert!(server.wait().unwrap().success(), "{line}");
        slots
    }

    /// For a server that branches on whether a request is `a`.
    fn assert_tells_branches_apart(&mut self, line: &str) {
        let slots = self.slots(line, &["a", "b", "a"]);
        assert_ne!(slots[0], slots[1], "{line}");
        assert_eq!(slots[0], slots[2], "{line}");
        assert_eq!(slots, self.slots(line, &["a", "b", "a"]), "{line}");
    }

    /// Returns standard output and the slots that were hit.
    fn assert_unchanged(&mut self, line: &str) -> (String, Vec<u16>) {
        let run = |mut command: Command| {
            let output = command.output().unwrap();
            let text = |bytes| String::from_utf8(bytes).unwrap();
            (output.status, text(output.stdout), text(output.stderr))
        };
        let bare = run(self.bare_command(line));
        assert_eq!(run(self.instrumented_command(line)), bare, "{line}");
        (bare.1, self.coverage.take())
    }
}

fn write(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

#[test]
fn the_users_variables_are_kept_and_empty_ones_add_no_entry() {
    let mut env = BTreeMap::from([
        ("PYTHONPATH".to_owned(), String::new()),
        ("NODE_OPTIONS".to_owned(), "--no-warnings".to_owned()),
    ]);
    extend_environment(&mut env, &[]);
    assert_eq!(env["PYTHONPATH"], "/.toolcanary/instrumentation/python");
    assert_eq!(env["NODE_OPTIONS"], "--require /.toolcanary/instrumentation/node/preload.cjs --no-warnings");
}

#[test]
fn servers_run_when_the_map_cannot_be_opened() {
    let mut project =
        Project::new(&[("main.py", "if True: print('ran')"), ("main.js", "if (true) console.log('ran')")]);
    fs::remove_file(project.inside(Coverage::MAP_PATH.as_ref())).unwrap();
    for line in ["python3 main.py", "node main.js"] {
        assert_eq!(project.assert_unchanged(line), ("ran\n".into(), vec![]));
    }
}
