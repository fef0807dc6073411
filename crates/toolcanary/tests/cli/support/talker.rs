//! A process that runs beside a test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use super::Scene;
use super::fixtures::node;

pub const TIMEOUT: Duration = Duration::from_secs(30);

/// A process, and the lines that it writes to one of its streams.
pub struct Talker {
    pub child: Child,
    pub lines: Receiver<String>,
}

impl Talker {
    pub fn start(command: &mut Command, is_on_stderr: bool) -> Self {
        let stderr = if is_on_stderr { Stdio::piped() } else { Stdio::null() };
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
        let stream: Box<dyn std::io::Read + Send> = if is_on_stderr {
            Box::new(child.stderr.take().unwrap())
        } else {
            Box::new(child.stdout.take().unwrap())
        };
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(stream)
                .split(b'\n')
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(String::from_utf8(line).unwrap()))
        });
        Self { child, lines }
    }

    /// A fixture that prints its port, with its address.
    pub fn listening(scene: &Scene, fixture: &str, mode: &str) -> (Self, String) {
        let server =
            Self::start(scene.command("node").args([&node(fixture)[1], mode]).env("PORT", "0"), false);
        let url = format!("http://127.0.0.1:{}", server.line());
        (server, url)
    }

    pub fn line(&self) -> String {
        self.lines.recv_timeout(TIMEOUT).expect("a line comes")
    }
}

impl Drop for Talker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
