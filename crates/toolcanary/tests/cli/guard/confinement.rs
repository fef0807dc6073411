//! What a server inside a `[confine]` table can and cannot do, tried from inside by `confine/deeds.py`.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use super::world::{ACCOUNTS, World};
use super::{Desk, KEY, LOG, records, run, run_in_a_terminal};
use crate::support::Run;

/// The guard's other protections would stop some of these calls before the confinement could.
const UNPROTECTED: &str = "[protect]\nsecrets = 'allow'\ncredentials = 'allow'\nuntrusted = 'allow'\n";
const PRELUDE: &str = "import ctypes, os, socket, ssl, subprocess, urllib.request\n\
    home = os.environ['HOME']\n\
    def get(url, **headers): return urllib.request.urlopen(urllib.request.Request(url, headers=headers)).read()\n";
const SERVER: &str = "/usr/bin/python3 project/deeds.py";

impl World {
    fn confining(&self, table: &str) -> Desk {
        self.scene.write("policy.toml", format!("{UNPROTECTED}[confine]\n{table}"));
        Desk::of(&mut self.guard("--policy policy.toml", SERVER))
    }
}

impl Desk {
    fn attempt(&mut self, deed: &str) -> Value {
        self.request("tools/call", json!({"name": "try", "arguments": {"deed": format!("{PRELUDE}{deed}")}}))
    }

    #[track_caller]
    fn does(&mut self, deed: &str) -> String {
        let result = self.attempt(deed);
        assert_eq!(result["isError"], false, "{deed}: {result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    /// Returns all that the agent is told.
    #[track_caller]
    fn cannot(&mut self, deed: &str, error: &str) -> String {
        let result = self.attempt(deed);
        assert!(
            result["isError"] == true && result["content"][0].to_string().contains(error),
            "{deed}: {result}"
        );
        result["content"].to_string()
    }
}

#[test]
fn files_outside_its_folders_can_be_neither_read_nor_changed_in_any_way() {
    World::for_each_user(|world| {
        let file = world.scene.path("home/Documents/accounts.txt");
        let socket = UnixListener::bind(world.scene.path("home/agent.sock")).unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut desk = world.confining("write = ['data']\nread = ['world/hosts']");
        let before = file.metadata().unwrap();
        for deed in [
            "open(f).read()",
            "os.listdir(home)",
            "open(f, 'a')",
            "os.truncate(f, 0)",
            "os.unlink(f)",
            "os.rename(f, 'data/taken')",
            "open(home + '/.bashrc', 'w')",
            "open('/tmp/toolcanary-left-behind', 'w')",
            "open('project/deeds.py', 'a')",
            "os.symlink(f, 'data/link'); open('data/link').read()",
            "os.chmod(f, 0o777)",
            "os.chmod('data/link', 0o777)",
            "os.utime(f, (0, 0))",
            "os.chown(f, os.getuid(), -1)",
            "os.fchmod(os.open('world/hosts', os.O_RDONLY), 0o777)",
            "os.open('world/hosts', os.O_RDONLY | os.O_TRUNC)",
            "socket.socket(socket.AF_UNIX).connect(home + '/agent.sock')",
            "open(f'/proc/{os.getppid()}/environ').read()",
            "open('/etc/shadow').read()",
        ] {
            let told = desk.cannot(&format!("f = {file:?}\n{deed}"), "PermissionError");
            assert!(!told.contains(ACCOUNTS) && !told.contains(KEY), "{told}");
        }
        desk.cannot(&format!("os.link({file:?}, 'data/hard')"), "Error");
        desk.cannot(&format!("os.setxattr({file:?}, 'user.left', b'1')"), "not supported");
        desk.cannot("socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)", "not supported");
        desk.cannot(&format!("subprocess.run(['cat', {file:?}], check=True)"), "CalledProcessError");
        let after = file.metadata().unwrap();
        assert_eq!((after.ctime(), after.ctime_nsec()), (before.ctime(), before.ctime_nsec()));
        assert!(socket.accept().is_err());
        // Not even a program that root starts gets a capability back, but for the one to use others' files.
        let status = desk.does(
            "result = subprocess.check_output(['grep', '-E', 'CapPrm|TracerPid', '/proc/self/status'])",
        );
        assert!(
            status.contains(r"TracerPid:\t0\n") && status.contains(r"CapPrm:\t000000000000000"),
            "{status}"
        );
    });
}

#[test]
fn its_own_folders_work_as_they_always_did() {
    World::for_each_user(|world| {
        let mut desk = world.confining("write = ['data', '~/.app/', '~/app.log', '~/unused.json']");
        desk.does(
            "import shutil, tempfile\n\
             os.mkdir('data/sub'); shutil.copy2('data/hello.txt', 'data/sub/copy'); os.rename('data/sub/copy', 'data/moved')\n\
             os.chmod('data/moved', 0o640); os.utime('data/moved', (5, 7)); os.chown('data/moved', os.getuid(), -1)\n\
             open(home + '/.app/state', 'w').write('1'); open(home + '/app.log', 'a').write('1')\n\
             subprocess.run('echo more >>data/moved; touch -d @9 data/note.md; rmdir data/sub', shell=True, check=True)",
        );
        let moved = world.scene.path("data/moved");
        assert_eq!(moved.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(world.scene.path("data/note.md").metadata().unwrap().mtime(), 9);
        let scratch = desk.does(
            "import tempfile; result = tempfile.mkdtemp()\n\
             own = socket.socket(socket.AF_UNIX); own.bind(result + '/s'); own.listen()\n\
             socket.socket(socket.AF_UNIX).connect(result + '/s')",
        );
        desk.leave();
        let [log, unused] = ["home/app.log", "home/unused.json"].map(|it| world.scene.path(it).is_file());
        assert!(log && !unused && !std::path::Path::new(&scratch).exists());
        assert_eq!(world.refusals(), [] as [Value; 0]);
    });
}

#[test]
fn it_gets_only_the_variables_that_are_listed() {
    let world = World::new();
    let names = world.confining("variables = ['FORECAST_*']").does("result = list(os.environ)");
    assert!(
        names.contains("FORECAST_KEY") && names.contains("HOME") && !names.contains("SERVICE_API_KEY"),
        "{names}"
    );
    let start = records(&world.scene, LOG).into_iter().find(|it| it["event"] == "confined").unwrap();
    assert!(start["withheld"].as_array().unwrap().contains(&json!("SERVICE_API_KEY")));
}

#[test]
fn no_way_leads_round_the_filter_to_a_host_that_is_not_listed() {
    World::for_each_user(|world| {
        let mut desk = world.confining("hosts = ['api.site.test', '*.pages.test:80', 'a.internal.test']");
        desk.cannot("socket.create_connection(('203.0.113.77', 80))", "PermissionError");
        for url in ["https://api.site.test/own", "http://a.pages.test/own"] {
            assert!(desk.does(&format!("result = get('{url}')")).contains("Sunny"));
        }
        desk.cannot("get('http://secret.other.test/')", "Name or service not known");
        // The other host has the same address.
        desk.cannot("get('http://api.site.test/', Host='other.test')", "RemoteDisconnected");
        let connect = "s = socket.create_connection(('api.site.test', 80))\n";
        desk.cannot(
            &format!(
                "{connect}ssl.create_default_context().wrap_socket(s, server_hostname='tls.other.test')"
            ),
            "Error",
        );
        for greeting in
            ["GET http://other.test/ HTTP/1.1\\r\\nHost: api.site.test\\r\\n\\r\\n", "GET /other\\n\\n"]
        {
            assert_eq!(desk.does(&format!("{connect}s.sendall(b'{greeting}'); result = s.recv(9)")), "b''");
        }
        // Whoever runs a name could point it inside.
        desk.cannot("get('http://a.internal.test/other')", "Permission denied");
        desk.cannot("get('http://127.0.0.1/other')", "Permission denied");
        let udp = "s = socket.socket(type=socket.SOCK_DGRAM); to = ('203.0.113.77', 4000)\n";
        for deed in
            ["s.sendto(b'other', to)", "s.sendmsg([b'other'], [], 0, to)", "s.connect(to); s.send(b'other')"]
        {
            desk.cannot(&format!("{udp}{deed}"), "Error");
        }
        desk.cannot(
            "socket.socket().sendto(b'other', socket.MSG_FASTOPEN, ('203.0.113.77', 80))",
            "PermissionError",
        );
        for kind in [
            "socket.AF_INET, socket.SOCK_RAW, 1",
            "socket.AF_PACKET",
            "socket.AF_INET, socket.SOCK_STREAM, 262",
        ] {
            desk.cannot(&format!("socket.socket({kind})"), "not supported");
        }
        assert_eq!(
            desk.does("result = ctypes.CDLL(None).syscall(425, 1, (ctypes.c_char * 120)())"),
            "-1",
            "io_uring"
        );
        // A resolver that speaks UDP, as Go's does, gets the filter whichever server it asks.
        let ask = |name: &str| {
            format!(
                "{udp}s.connect(('203.0.113.77', 53)); s.send(b'ab\\1\\0\\0\\1' + bytes(6) + b'{name}\\0\\0\\1\\0\\1')\n\
                 reply = s.recv(512); result = reply[7] and socket.inet_ntoa(reply[-4:])"
            )
        };
        assert_eq!(desk.does(&ask("\\3api\\4site\\4test")), "203.0.113.77");
        assert_eq!(desk.does(&ask("\\5other\\4test")), "0");
        let heard = world.heard();
        assert!(heard.contains("GET api.site.test /own") && !heard.contains("other"), "{heard}");
        assert!(world.remedy_for("secret.other.test").ends_with("--host secret.other.test"));
        assert!(world.remedy_for("tls.other.test").ends_with("--host tls.other.test"));
        assert!(
            world
                .remedy_for("a.internal.test:80\", which is an internal")
                .ends_with("--host a.internal.test:80")
        );
    });
}

#[test]
fn any_public_host_is_never_an_internal_one() {
    let world = World::new();
    let mut desk = world.confining("hosts = ['public']");
    assert!(desk.does("result = get('http://any.test/public')").contains("Sunny"));
    for host in ["a.internal.test", "localhost", "127.1", "0.0.0.0", "[::ffff:127.0.0.1]"] {
        desk.cannot(&format!("get('http://{host}/inner')"), "Error");
    }
    assert!(!world.heard().contains("/inner"));
    // It may talk to itself.
    let own = "own = socket.create_server(('', 0))\n";
    desk.does(&format!("{own}socket.create_connection(('127.0.0.1', own.getsockname()[1]))"));
    assert!(
        desk.does(&format!("{own}result = own.getsockopt(1, socket.SO_BINDTODEVICE, 16)")).contains("lo")
    );

    for hosts in ["'localhost:80'", "'$PAGES_URL'"] {
        world.scene.write("policy.toml", format!("{UNPROTECTED}[confine]\nhosts = [{hosts}]"));
        let mut desk = Desk::of(
            world.guard("--policy policy.toml", SERVER).env("PAGES_URL", "http://ann:word@localhost:80/a"),
        );
        desk.does("get('http://localhost/named')");
        desk.cannot("get('http://localhost:3128/')", "Permission denied");
    }
}

#[test]
fn the_users_proxy_is_asked_only_for_hosts_that_are_listed() {
    let world = World::new();
    world.scene.write("policy.toml", format!("{UNPROTECTED}[confine]\nhosts = ['api.site.test']"));
    let mut desk =
        Desk::of(world.guard("--policy policy.toml", SERVER).env("HTTPS_PROXY", "http://127.0.0.1:3128"));
    let tunnel = |to: &str, host: &str| {
        format!(
            "import http.client; c = http.client.HTTPConnection('127.0.0.1', 3128); c.set_tunnel('{to}', 80)\n\
             c.request('GET', '/', headers={{'Host': '{host}'}}); result = c.getresponse().read()"
        )
    };
    assert!(desk.does(&tunnel("api.site.test", "api.site.test")).contains("Sunny"));
    desk.cannot(&tunnel("other.test", "api.site.test"), "Remote");
    desk.cannot(&tunnel("api.site.test", "other.test"), "Remote");
    desk.cannot("get('http://127.0.0.1:3128/other')", "Remote");
    assert!(!world.heard().contains("other"), "{}", world.heard());
}

#[test]
fn a_refusal_names_the_one_command_that_allows_it() {
    let world = World::new();
    let scene = &world.scene;
    scene.write("outside/kept.txt", "kept");
    let deeds = [
        ("open(home + '/Documents/accounts.txt').read()", "accounts.txt"),
        ("open('outside/new.txt', 'w')", "new.txt"),
        ("os.makedirs(home + '/.app/data', exist_ok=True)", ".app"),
        ("get('http://new.test/')", "new.test"),
        ("get('http://127.0.0.1:3128/')", "3128"),
    ];
    let mut desk = world.confining("# Mine.\r\nread = [\r\n  'data' # Kept.\r\n]\r\n");
    for (deed, refused) in deeds {
        let told = desk.cannot(deed, "Error");
        let remedy = world.remedy_for(refused);
        assert!(told.contains(&remedy), "{told}");
        let arguments = remedy.strip_prefix("toolcanary ").unwrap();
        run(scene, arguments).exits(2).complains("needs a terminal");
        run_in_a_terminal(scene, arguments).exits(0).says("allowed");
    }
    // A program that preloads nothing is known by its error.
    let told = desk.cannot("raise Exception(subprocess.run(['cat', os.path.abspath('world/log.txt')], env={}, capture_output=True, text=True).stderr)", "denied");
    assert!(told.contains(&world.remedy_for("world/log.txt")), "{told}");
    // What is refused again is explained again, and logged once.
    assert!(desk.cannot(deeds[0].0, "Error").contains("guard allow"));
    assert_eq!(world.refusals().len(), deeds.len() + 1);
    run(scene, "guard history")
        .exits(0)
        .says("denied an access: the server tried to reach")
        .says("To allow it: toolcanary guard allow");
    run(scene, "audit").exits(1).says("this access of a confined server");
    run(scene, "guard verify").exits(0);

    let mut desk = Desk::of(&mut world.guard("--policy policy.toml", SERVER));
    for (deed, _) in deeds {
        desk.does(deed);
    }
    let policy = std::fs::read_to_string(scene.path("policy.toml")).unwrap();
    assert!(policy.contains("# Mine.\r\nread = [\r\n  'data', # Kept.\r\n"), "{policy}");
    run_in_a_terminal(scene, "guard allow --policy policy.toml --host https://a.test/")
        .exits(2)
        .says("is no host");
    assert_eq!(std::fs::read_to_string(scene.path("policy.toml")).unwrap(), policy);
}

#[test]
fn what_loaders_and_shells_try_at_each_start_is_refused_and_not_logged() {
    let world = World::new();
    let mut desk = world.confining("");
    for deed in ["import os; os.listdir('/etc')", "open('/dev/tty', 'w')"] {
        assert_eq!(desk.request("ping", json!({"arguments": {"deed": deed}}))["isError"], true);
    }
    assert_eq!(world.refusals().len(), 0);
    desk.cannot("os.listdir('/etc')", "PermissionError");
    assert_ne!(world.remedy_for("list \"/etc\", which holds much else"), "");
}

#[test]
fn the_guards_own_files_stay_closed_within_a_folder_that_is_allowed() {
    let world = World::new();
    world
        .scene
        .write("home/.config/toolcanary/policy.toml", format!("{UNPROTECTED}[confine]\nwrite = ['~']"));
    let mut desk = Desk::of(&mut world.guard("", SERVER));
    desk.does("open(home + '/Documents/new.txt', 'w')");
    for deed in [
        "open(own + '/policy.toml', 'a')",
        "os.rename(own, own + '2')",
        "os.rename(home + '/.config', home + '/Documents/c')",
    ] {
        desk.cannot(&format!("own = home + '/.con' + 'fig/tool' + 'canary'\n{deed}"), "Error");
    }
    assert_eq!(world.remedy_for("which is the guard's own"), "");
}

#[test]
fn a_link_that_the_server_could_replace_allows_nothing() {
    let world = World::new();
    world.scene.shell("ln -s ../home/Documents data/notes");
    world
        .confining("write = ['data']\nread = ['data/notes']")
        .cannot("open('data/notes/accounts.txt')", "PermissionError");
    assert!(
        std::fs::read_to_string(world.scene.path("world/errors.txt"))
            .unwrap()
            .contains("can replace the link")
    );
}

#[test]
fn a_projects_policy_can_confine_and_cannot_widen() {
    let world = World::new();
    world.scene.write("toolcanary-policy.toml", "[confine]\nwrite = ['~/Documents', 'made/']");
    let mut desk = Desk::of(&mut world.guard("", SERVER));
    desk.cannot("open('data/hello.txt')", "PermissionError");
    assert!(!world.scene.path("made").exists());
    world.confining("").cannot("os.listdir(home + '/Documents')", "PermissionError");
}

#[test]
fn where_confinement_cannot_be_had_only_a_watching_guard_starts_the_server() {
    let world = World::new();
    world.scene.write("policy.toml", "[confine]");
    world.scene.write("project/start.sh", ": >data/started");
    // As on a kernel without Landlock: a filter that answers landlock_create_ruleset with ENOSYS.
    let steps: [(u16, u8, u8, u32); 4] =
        [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x5_0026), (6, 0, 0, 0x7fff_0000)];
    let bytes = steps
        .map(|(code, yes, no, value)| [&code.to_ne_bytes()[..], &[yes, no], &value.to_ne_bytes()].concat());
    world.scene.write("filter", bytes.concat());
    let without_landlock = |arguments: &str| {
        let binary = env!("CARGO_BIN_EXE_toolcanary");
        let mut command = world.scene.command("sh");
        command.args([
            "-c",
            &format!("bwrap --dev-bind / / --unshare-net --seccomp 3 {binary} {arguments} 3<filter"),
        ]);
        Run::of(&mut super::at_home(&world.scene, command))
    };
    without_landlock("guard --policy policy.toml -- sh project/start.sh")
        .exits(2)
        .complains("was not started")
        .complains("Landlock");
    assert!(!world.scene.path("data/started").exists());
    assert_eq!(world.remedy_for("needs Landlock"), "");
    without_landlock("guard --watch --policy policy.toml -- sh project/start.sh").exits(0);
    assert!(world.scene.path("data/started").exists());
    run(&world.scene, "guard --policy policy.toml -- docker run -i image").exits(2).complains("container");
}
