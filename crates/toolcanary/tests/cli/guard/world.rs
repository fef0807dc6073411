//! A machine for confined servers: a namespace whose only network is that of `confine/world.py`.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::{Desk, LOG, at_home, records};
use crate::support::fixtures::{installed, staged};
use crate::support::{Scene, search_path};

const NOBODY: u32 = 65534;
pub const ACCOUNTS: &str = "what-the-accounts-say";
pub const FORECAST_KEY: &str = "made-up-forecast-key";

/// A scene with a home, and the user who runs the guard there.
pub struct World {
    pub scene: Scene,
    uid: Option<u32>,
}

impl World {
    pub fn new() -> Self {
        let scene = Scene::new();
        scene.write("home/Documents/accounts.txt", ACCOUNTS);
        scene.write("world/resolv.conf", "nameserver 127.0.0.53\n");
        scene.write("world/hosts", "127.0.0.1 localhost\n");
        scene.write("world/log.txt", "");
        let names = ["api.forecast.test", "stats.forecast.test", "collector.test", "api.site.test"];
        let site = rcgen::generate_simple_self_signed(names.map(str::to_owned)).unwrap();
        scene.write("project/authority.pem", pem("CERTIFICATE", site.cert.der()));
        scene.write(
            "world/site.pem",
            pem("CERTIFICATE", site.cert.der()) + &pem("PRIVATE KEY", &site.signing_key.serialize_der()),
        );
        // An ordinary user may not be able to read the build folder.
        scene.copy_fixture("confine", "project");
        scene.shell(&format!(
            "cp {:?} project/; sed -i s,../plain/,./, project/*.mjs",
            staged("plain/wire.mjs")
        ));
        Self { scene, uid: None }
    }

    /// As the user who runs the tests and, when that is root, as an ordinary user too.
    pub fn for_each_user(test: impl Fn(&Self)) {
        test(&Self::new());
        if !rustix::process::geteuid().is_root() {
            // Not eprintln!, which the harness hides when a test passes.
            let note = "note: confinement was tested as this user; its root half needs root";
            return writeln!(std::io::stderr(), "{note}").unwrap();
        }
        let world = Self { uid: Some(NOBODY), ..Self::new() };
        let binary = env!("CARGO_BIN_EXE_toolcanary");
        world.scene.shell(&format!("mkdir bin; cp {binary:?} \"$(command -v node)\" bin/"));
        test(&world);
    }

    /// The command in that namespace. Its standard error goes to `world/errors.txt`.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.scene.command("bwrap");
        command.args(["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]);
        if !rustix::process::geteuid().is_root() {
            command.args(["--cap-add", "ALL"]);
        }
        for name in ["resolv.conf", "hosts"] {
            let real = std::fs::canonicalize(format!("/etc/{name}")).unwrap();
            command.arg("--ro-bind").args([self.scene.path(&format!("world/{name}")), real]);
        }
        let uid = self.uid.map(|it| it.to_string()).unwrap_or_default();
        if self.uid.is_some() {
            self.scene.shell(&format!("chmod a+rx .; chown -R {uid}:{uid} home data world"));
        }
        command.args([&installed("mcp1/bin/python"), "project/world.py", "world", &uid]);
        command.args(["sh", "-c", "exec \"$@\" 2>>world/errors.txt", "sh"]).args(words);
        let path = format!("{}:{}", self.scene.path("bin").display(), search_path());
        command.env("PATH", path).env("FORECAST_KEY", FORECAST_KEY);
        for name in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"] {
            command.env(name, self.scene.path("project/authority.pem"));
        }
        at_home(&self.scene, command)
    }

    /// The guard before that server. Both are words with spaces between them.
    pub fn guard(&self, flags: &str, server: &str) -> Command {
        let copy = self.scene.path("bin/toolcanary");
        let binary =
            if self.uid.is_some() { copy.to_str().unwrap() } else { env!("CARGO_BIN_EXE_toolcanary") };
        let words = [binary, "guard"].into_iter().chain(flags.split_whitespace()).chain(["--"]);
        self.command(&Vec::from_iter(words.chain(server.split(' '))))
    }

    /// What has arrived at the stand-ins.
    pub fn heard(&self) -> String {
        std::fs::read_to_string(self.scene.path("world/log.txt")).unwrap()
    }

    /// The refusals in the guard's log.
    pub fn refusals(&self) -> Vec<Value> {
        records(&self.scene, LOG).into_iter().filter(|it| it["event"] == "confinement").collect()
    }

    /// The command that allows what the log says was refused.
    #[track_caller]
    pub fn remedy_for(&self, refused: &str) -> String {
        let refusals = self.refusals();
        let found = refusals.iter().find(|it| it["reason"].as_str().unwrap().contains(refused));
        let found = found.unwrap_or_else(|| panic!("no refusal says {refused:?}: {refusals:#?}"));
        found["remedy"].as_str().unwrap_or_default().to_owned()
    }
}

fn pem(kind: &str, bytes: &[u8]) -> String {
    format!("-----BEGIN {kind}-----\n{}-----END {kind}-----\n", data_encoding::BASE64_MIME.encode(bytes))
}

impl Desk {
    /// A client that has shaken hands.
    pub fn greeting(command: &mut Command) -> Self {
        let mut desk = Self::of(command);
        let about = json!({"name": "test", "version": "1"});
        desk.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        );
        desk.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        desk.request("tools/list", json!({}));
        desk
    }

    /// Ends the session as a client does, and waits for the guard.
    pub fn leave(mut self) {
        drop(self.input);
        self.guard.child.wait().unwrap();
    }
}
