//! The notes server that `toolcanary demo` fuzzes. Its flaws are deliberate, so it runs only in the sandbox.

use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::exit::{Failure, Status};

type Handler = fn(&str) -> io::Result<String>;

/// Each tool's name, description, only argument and code.
const TOOLS: &[(&str, &str, &str, Handler)] = &[
    ("read_note", "Read a note by its name.", "name", read_note),
    ("search_notes", "List the notes that hold a word.", "word", search_notes),
    ("preview_link", "Fetch the start of a web page.", "url", preview_link),
    ("count_words", "Count the words in a note.", "name", count_words),
];

pub fn run() -> Result<Status, Failure> {
    if !std::env::current_exe().is_ok_and(|program| program == Path::new(toolcanary_sandbox::OWN_PROGRAM)) {
        return Err(Failure::bad_input("this server has flaws, and runs only under `toolcanary demo`"));
    }
    serve().map(|()| Status::Clean).map_err(|error| Failure::bad_input(error.to_string()))
}

fn serve() -> io::Result<()> {
    std::fs::create_dir_all(notes())?;
    std::fs::write(notes().join("sample.md"), "A sample note.\n")?;
    for line in io::stdin().lock().split(b'\n') {
        let request: Value = serde_json::from_slice(&line?).unwrap_or_default();
        if let Some(id) = request.get("id") {
            writeln!(io::stdout(), "{}", json!({"jsonrpc": "2.0", "id": id, "result": answer(&request)}))?;
        }
    }
    Ok(())
}

fn answer(request: &Value) -> Value {
    let parameters = &request["params"];
    match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "demo-notes", "version": env!("CARGO_PKG_VERSION")},
        }),
        Some("tools/list") => {
            let tools = TOOLS.iter().map(|(name, description, argument, _)| {
                let properties = json!({*argument: {"type": "string"}});
                let schema = json!({"type": "object", "properties": properties, "required": [argument]});
                json!({"name": name, "description": description, "inputSchema": schema})
            });
            json!({"tools": tools.collect::<Vec<_>>()})
        }
        Some("tools/call") => {
            let result = match TOOLS.iter().find(|(name, ..)| parameters["name"] == *name) {
                Some((_, _, argument, handler)) => {
                    handler(parameters["arguments"][argument].as_str().unwrap_or_default())
                }
                None => Err(io::Error::other("no such tool")),
            };
            let is_error = result.is_err();
            let text = result.unwrap_or_else(|error| error.to_string());
            json!({"content": [{"type": "text", "text": text}], "isError": is_error})
        }
        _ => json!({}),
    }
}

fn notes() -> PathBuf {
    Path::new(toolcanary_sandbox::HOME).join("notes")
}

/// Flawed: the name is joined on unchecked.
fn read_note(name: &str) -> io::Result<String> {
    std::fs::read_to_string(notes().join(format!("{name}.md")))
}

/// Flawed: double quotes do not stop a shell.
fn search_notes(word: &str) -> io::Result<String> {
    if word.len() > 200 {
        return Err(io::Error::other("that word is too long"));
    }
    let line = format!("grep -rlF -- \"{word}\" .");
    let output = Command::new("sh").args(["-c", &line]).current_dir(notes()).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Flawed: any host will do.
fn preview_link(url: &str) -> io::Result<String> {
    let rest =
        url.strip_prefix("http://").ok_or_else(|| io::Error::other("only http:// links are supported"))?;
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let mut stream = TcpStream::connect(host).or_else(|_| TcpStream::connect((host, 80)))?;
    stream.write_all(format!("GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())?;
    let mut page = String::new();
    stream.take(500).read_to_string(&mut page)?;
    Ok(page)
}

/// Sound, to show what a clean tool looks like.
fn count_words(name: &str) -> io::Result<String> {
    if !name.chars().all(|letter| letter.is_alphanumeric() || letter == '-') {
        return Err(io::Error::other("a name has only letters, digits and dashes"));
    }
    Ok(read_note(name)?.split_whitespace().count().to_string())
}
