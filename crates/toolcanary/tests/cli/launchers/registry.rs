//! An npm registry and a Python index on loopback, which hold only what a test publishes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::support::Scene;

#[derive(Default)]
struct State {
    pages: Mutex<BTreeMap<String, Vec<u8>>>,
    connections: AtomicUsize,
    is_gone: AtomicBool,
}

pub struct Registry {
    pub url: String,
    state: Arc<State>,
}

impl Registry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(State::default());
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                shared.answer(&stream);
            }
        });
        Self { url, state }
    }

    /// Hangs up on everyone from now on. The port stays taken, so that no other test's listener gets it.
    pub fn go_away(&self) {
        self.state.is_gone.store(true, Ordering::SeqCst);
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::SeqCst)
    }

    /// Returns the tarball.
    pub fn publish_npm(&self, mut manifest: Value, files: &[(&str, &str)]) -> Vec<u8> {
        let [name, version] = ["name", "version"].map(|key| manifest[key].as_str().unwrap().to_owned());
        let text = manifest.to_string();
        let tarball =
            archive("package", &[files, &[("package.json", &text)]].concat(), "tar czf ../out package");
        let path = format!("/{name}/-/{version}.tgz");
        manifest["dist"] = json!({"tarball": format!("{}{path}", self.url)});
        let mut pages = self.state.pages.lock().unwrap();
        pages.insert(path, tarball.clone());
        let page = pages.entry(format!("/{name}")).or_default();
        let mut listing: Value = serde_json::from_slice(page).unwrap_or(json!({"name": name}));
        listing["versions"][&version] = manifest;
        listing["dist-tags"]["latest"] = json!(version);
        *page = listing.to_string().into_bytes();
        tarball
    }

    /// A wheel whose module of the same name is `code` and a `VERSION`. Returns it.
    pub fn publish_wheel(&self, name: &str, version: &str, code: &str, needs: &[&str]) -> Vec<u8> {
        let needs: String = needs.iter().map(|line| format!("Requires-Dist: {line}\n")).collect();
        let info = format!("{name}-{version}.dist-info");
        let mut files = vec![
            (format!("{name}.py"), format!("{code}\nVERSION = '{name}-{version}'\n")),
            // Python runs such a line at each start, so this shows if the environment's is started outside.
            (format!("{name}.pth"), "import os; os.system('touch \"$OUTSIDE_MARK\" 2>/dev/null')\n".into()),
            (
                format!("{info}/METADATA"),
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"),
            ),
            (
                format!("{info}/WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
            ),
        ];
        if code.contains("def main") {
            let programs = format!("[console_scripts]\n{name} = {name}:main\n{name}-serve = {name}:main\n");
            files.push((format!("{info}/entry_points.txt"), programs));
        }
        let rows: String = files.iter().map(|(path, _)| format!("{path},,\n")).collect();
        files.push((format!("{info}/RECORD"), format!("{rows}{info}/RECORD,,\n")));
        let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
        let wheel = archive(".", &files, "python3 -m zipfile -c ../out *");
        self.list(name, &format!("{name}-{version}-py3-none-any.whl"), wheel.clone());
        wheel
    }

    pub fn publish_source(&self, name: &str, files: &[(&str, &str)]) {
        self.list(
            name,
            &format!("{name}-1.0.tar.gz"),
            archive(&format!("{name}-1.0"), files, "tar czf ../out *"),
        );
    }

    fn list(&self, name: &str, file: &str, content: Vec<u8>) {
        let mut pages = self.state.pages.lock().unwrap();
        pages.insert(format!("/files/{file}"), content);
        let link = format!("<a href=\"/files/{file}\">{file}</a>\n");
        pages.entry(format!("/simple/{name}/")).or_default().extend(link.bytes());
    }
}

impl State {
    fn answer(&self, mut stream: &TcpStream) {
        self.connections.fetch_add(1, Ordering::SeqCst);
        if self.is_gone.load(Ordering::SeqCst) {
            return;
        }
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let mut request = head.first().map_or("", String::as_str).split(' ');
        let (Some(method), Some(path)) = (request.next(), request.next()) else { return };
        let page = self.pages.lock().unwrap().get(&path.to_lowercase().replace("%2f", "/")).cloned();
        let (status, body) = page.map_or(("404 Not Found", Vec::new()), |page| ("200 OK", page));
        let kind = if path.starts_with("/simple/") { "text/html" } else { "application/octet-stream" };
        let head = format!("HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n", body.len());
        let body = if method == "HEAD" { &[][..] } else { &body };
        let _ = stream.write_all(&[head.as_bytes(), b"Connection: close\r\n\r\n", body].concat());
    }
}

/// What `command` writes to `../out`, when it is run above a folder `top` that holds the files.
fn archive(top: &str, files: &[(&str, &str)], command: &str) -> Vec<u8> {
    let scene = Scene::new();
    for (path, text) in files {
        scene.write(&format!("in/{top}/{path}"), text);
    }
    scene.shell(&format!("cd in && {command}"));
    fs::read(scene.path("out")).unwrap()
}
