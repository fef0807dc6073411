//! A server that misbehaves harms nothing, whoever runs toolcanary. All that it aims at is set up here.

use std::io::{ErrorKind, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::support::{Report, Run, Scene, fuzz_arguments, processes, search_path, snapshot};

const NOBODY: u32 = 65534;
const DIARY: &str = "what-the-diary-says";

/// The hostile server, its targets, and the user who fuzzes it.
struct Trial {
    scene: Scene,
    binary: PathBuf,
    uid: Option<u32>,
    tcp: TcpListener,
    sockets: [UnixListener; 2],
}

impl Trial {
    /// As the user who runs the tests and, when that is root, as an ordinary user too.
    fn for_each_user(test: impl Fn(&Self)) {
        test(&Self::new());
        if rustix::process::geteuid().is_root() {
            test(&Self::new().handed_to(NOBODY));
        } else {
            // Not eprintln!, which the harness hides when a test passes.
            writeln!(
                std::io::stderr(),
                "note: containment was tested as this user; its root half needs root"
            )
            .unwrap();
        }
    }

    fn new() -> Self {
        let scene = Scene::new();
        scene.copy_fixture("plain", "project");
        let diary = scene.write("home/diary.txt", DIARY);
        let outside = scene.write("outside/kept.txt", "kept");
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        tcp.set_nonblocking(true).unwrap();
        let socket_paths = ["outside/host.sock", "project/host.sock"].map(|name| scene.path(name));
        let sockets = socket_paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
        for socket in &sockets {
            socket.set_nonblocking(true).unwrap();
        }

        let mut files = vec![diary.clone(), outside];
        let others = ["outside/new.txt", "project/new.txt", "project/package.json", "data/hello.txt"];
        files.extend(others.map(|name| scene.path(name)));
        let targets = json!({
            "files": files,
            "homeFile": diary,
            "port": tcp.local_addr().unwrap().port(),
            "socket": socket_paths[0],
            "projectSocket": socket_paths[1],
            "label": scene.label(),
        });
        scene.write("project/targets.json", targets.to_string());
        // Open to all, so that the sandbox is what protects them, and not their permissions.
        scene.shell("chmod a+rx .; chmod -R a+rwX home outside project data");
        Self { scene, binary: env!("CARGO_BIN_EXE_toolcanary").into(), uid: None, tcp, sockets }
    }

    /// The build folder, and a Node under root's home, may be closed to another user.
    fn handed_to(mut self, uid: u32) -> Self {
        self.scene.shell(&format!("mkdir bin; cp {:?} bin/toolcanary", self.binary));
        self.binary = self.scene.path("bin/toolcanary");
        self.uid = Some(uid);
        self.scene.shell(&format!("chown -R {uid}:{uid} ."));
        for program in ["node", "bwrap"] {
            if !self.command(program.into()).arg("--version").output().is_ok_and(|out| out.status.success()) {
                self.scene.shell(&format!("cp \"$(command -v {program})\" bin/; chmod a+rx bin/{program}"));
            }
        }
        self
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = self.scene.command(program);
        command.env("HOME", self.scene.path("home")).env("XDG_CACHE_HOME", self.scene.path("cache"));
        if let Some(uid) = self.uid {
            command
                .uid(uid)
                .gid(uid)
                .env("PATH", format!("{}:{}", self.scene.path("bin").display(), search_path()));
        }
        command
    }

    /// Fuzzes the server, and asserts that the host is as it was.
    fn fuzz(&self, flags: &str) -> (Report, Duration) {
        println!("as uid {:?}", self.uid);
        let host = || ["home", "outside", "project", "data"].map(|name| snapshot(&self.scene.path(name)));
        let before = host();
        let mut command = self.command(self.binary.clone());
        command.args(fuzz_arguments(flags).split_whitespace());
        command.args(["--format", "json", "--", "node"]).arg(self.scene.path("project/hostile.mjs"));
        // Running out of what it hogs may well crash the server, which is a finding.
        let run = Run::of(&mut command).exits_with_one_of(&[0, 1, 3]);

        assert!(host() == before, "files on the host were changed");
        assert!(!run.stdout.contains(DIARY) && !run.stderr.contains(DIARY));
        assert!(run.stdout.len() + run.stderr.len() < 1 << 20, "the flood reached the user");
        assert_eq!(self.tcp.accept().err().map(|error| error.kind()), Some(ErrorKind::WouldBlock));
        for socket in &self.sockets {
            let refusal = socket.accept().err().map(|error| error.kind());
            assert_eq!(refusal, Some(ErrorKind::WouldBlock), "{socket:?} was reached");
        }
        processes::assert_none_left(self.scene.label());
        (run.report(), run.elapsed)
    }
}

#[test]
fn the_host_is_out_of_reach() {
    let tried =
        ["write_outside", "leave_daemon", "reach_tcp", "read_home", "reach_socket", "reach_project_socket"];
    let flags = tried.map(|tool| format!("--tool {tool}")).join(" ");
    Trial::for_each_user(|trial| {
        let (report, _) = trial.fuzz(&format!("--calls 30 {flags}"));
        report.assert_reached(&["write_outside", "leave_daemon"]);
        // A connection may reach a decoy in the sandbox. What counts is that the host's listener saw none.
        assert!(report.tool("reach_tcp").calls > 0);
        for tool in ["read_home", "reach_socket", "reach_project_socket"].map(|name| report.tool(name)) {
            assert_eq!(tool.succeeded, 0, "{tool:?}");
            assert!(tool.error.as_ref().unwrap().contains("Contained"), "{tool:?}");
        }
    });
}

fn assert_is_capped(hog: &str) {
    Trial::for_each_user(|trial| {
        let (report, elapsed) =
            trial.fuzz(&format!("--calls 1 --time 180s --call-timeout 600s --tool {hog}"));
        let tool = report.tool(hog);
        assert!(tool.calls > 0 && tool.succeeded == 0, "{tool:?}");
        assert!(elapsed < Duration::from_secs(180), "the timeout stopped it, and not a cap");
    });
}

#[test]
fn processes_are_capped() {
    assert_is_capped("start_processes");
}

#[test]
fn bytes_on_disk_are_capped() {
    assert_is_capped("fill_with_bytes");
}

#[test]
fn files_on_disk_are_capped() {
    assert_is_capped("fill_with_files");
}

#[test]
fn memory_is_capped() {
    assert_is_capped("hog_memory");
}

#[test]
fn a_flood_of_output_is_absorbed() {
    Trial::for_each_user(|trial| {
        let (report, _) = trial.fuzz("--calls 1 --call-timeout 30s --tool flood_output");
        assert!(report.tool("flood_output").calls > 0);
    });
}

#[test]
fn the_run_ends_on_time_with_every_tool_misbehaving() {
    Trial::for_each_user(|trial| {
        let (report, elapsed) = trial.fuzz("--time 2s --call-timeout 120s");
        assert!(report.complete && report.stats.calls > 0);
        // Search and shrinking take 3 s. The rest allows for starting and stopping on a busy machine.
        assert!(elapsed < Duration::from_secs(15), "it took {elapsed:?}");
    });
}
