//! The checks of a config's own entries: secrets, versions and plain HTTP.

use toolcanary_report::{CheckInfo, Finding, Severity};
use toolcanary_text::{pattern, secrets};

use crate::connection::{Connection, program_name};
use crate::server::Server;

const CONFIGS: &str = "Any. `scan` reads it from a client's config.";

pub(crate) static PLAINTEXT_SECRET: CheckInfo = CheckInfo {
    id: "plaintext-secret",
    cwe: &[312],
    summary: "A secret is written out in a client's config.",
    evidence: "A variable, header, flag or part of a URL is named like a secret, or has the shape of a \
        well-known key, and is neither a reference nor a placeholder. The value is never shown.",
    sees: CONFIGS,
    fix: "Refer to a variable or to the client's secret store, as in `${API_KEY}`. If the file has been \
        shared, revoke the key.",
};

pub(crate) static UNPINNED_PACKAGE: CheckInfo = CheckInfo {
    id: "unpinned-package",
    cwe: &[1357],
    summary: "A server is downloaded at whatever version is newest.",
    evidence: "`npx`, `uvx` or the like names a package without an exact version, or `docker run` an image \
        without a tag or with `latest`.",
    sees: CONFIGS,
    fix: "Name an exact version or a digest, and raise it when you have looked at the change.",
};

pub(crate) static PLAIN_HTTP: CheckInfo = CheckInfo {
    id: "plain-http",
    cwe: &[319],
    summary: "A server on another machine is reached without TLS.",
    evidence: "Its URL, or the one that a bridge such as `mcp-remote` is given, starts with `http://` and is \
        not loopback.",
    sees: CONFIGS,
    fix: "Use HTTPS. Without it, anyone on the way can read the calls and write the tools' descriptions.",
};

pub(crate) fn judge(server: &Server, connection: &Connection) -> Vec<Finding> {
    let mut findings = Vec::new();
    let named = connection.env.iter().chain(&connection.headers);
    let named = named.filter(|(name, value)| secrets::is_secret(name, value)).map(|(name, _)| name);
    let in_words = [secrets_in(&connection.command), secrets_in(connection.url.as_slice())].concat();
    let mut seen = std::collections::HashSet::new();
    for name in named.chain(&in_words).filter(|name| seen.insert(*name)) {
        let line = connection.lines.get(name).copied().unwrap_or(server.line);
        let message = format!("A secret is written out in the config: {name}.");
        findings.push(server.finding(&PLAINTEXT_SECRET, "", name, Severity::Medium, message, line));
    }
    let shown = secrets::replace_in_command(&connection.inner_command(), |found, word| {
        found.is_written_out(word).then(|| "***".to_owned())
    });
    if let Some(package) = unpinned(&shown) {
        let message = format!("{package} has no exact version, so each start may run new code.");
        findings.push(server.finding(&UNPINNED_PACKAGE, "", "", Severity::Low, message, server.line));
    }
    let is_bridge = shown.iter().any(|word| pattern!(r"mcp-remote|mcp-proxy|supergateway").is_match(word));
    let bridged = if is_bridge { &shown[..] } else { &[] };
    if let Some(host) = connection.url.iter().chain(bridged).find_map(|url| unprotected_host(url)) {
        let message = format!("The server at {host} is reached without TLS.");
        findings.push(server.finding(&PLAIN_HTTP, "", "", Severity::Medium, message, server.line));
    }
    findings
}

/// The names of the secrets that are written out in a command's words or a URL.
fn secrets_in(words: &[String]) -> Vec<String> {
    let found = words.iter().zip(secrets::in_command(words));
    let written_out = found.flat_map(|(word, found)| found.into_iter().filter(|it| it.is_written_out(word)));
    written_out.map(|it| it.name).collect()
}

/// The host of a URL without TLS, unless it is this machine. The URL may hold references, so it is not
/// parsed.
fn unprotected_host(url: &str) -> Option<&str> {
    let host =
        pattern!(r"(?i)^(?:http|ws)://(?:[^/]*@)?(\[[^\]]*\]|[^/:?#]*)").captures(url)?.get(1)?.as_str();
    let local = pattern!(
        r"(?i)^(localhost|.*\.localhost|127\.[\d.]+|\[::1?\]|0\.0\.0\.0|host\.docker\.internal|\$.*)$"
    );
    if local.is_match(host) { None } else { Some(host) }
}

/// The package or image that a command downloads, if it has no exact version.
fn unpinned(command: &[String]) -> Option<&str> {
    let words: Vec<&str> = command.iter().map(String::as_str).collect();
    let (program, rest) = words.split_first()?;
    let (package, exact) = match (program_name(program), rest) {
        ("npx" | "bunx" | "pnpx", rest)
        | ("npm", ["exec", rest @ ..])
        | ("pnpm" | "yarn", ["dlx", rest @ ..])
        | ("bun", ["x", rest @ ..]) => {
            // These run a project's own file with a tool that the project has installed.
            if rest.iter().any(|word| ["--no-install", "--no", "--offline", "tsx", "ts-node"].contains(word))
            {
                return None;
            }
            let takes_value = |flag: &str| ["--registry", "--cache", "--prefix"].contains(&flag);
            let exact = pattern!(r".@v?\d+\.\d+\.\d+([-+][\w.-]+)?$|#[0-9a-f]{7,}$");
            (operand(rest, &takes_value, &["-p", "--package"])?, exact)
        }
        ("uvx", rest) | ("uv", ["tool", "run", rest @ ..]) | ("pipx", ["run", rest @ ..]) => {
            let with_value =
                pattern!(r"^(-[wp]|--(with|python|(default-)?index|(extra-)?index-url|directory|env-file))$");
            let exact = pattern!(r"(==|@)v?\d[\w.!+-]*$|@[0-9a-f]{7,}(#.*)?$");
            (operand(rest, &|flag| with_value.is_match(flag), &["--from", "--spec"])?, exact)
        }
        ("docker" | "podman", ["run", rest @ ..]) => {
            let bare =
                pattern!(r"^(-[itdP]+|--(rm|init|interactive|tty|detach|privileged|read-only|quiet))$");
            let image = operand(rest, &|flag| !bare.is_match(flag), &[])?;
            return (image.ends_with(":latest") || !image.rsplit('/').next()?.contains(':')).then_some(image);
        }
        _ => return None,
    };
    let is_local = package.starts_with(['.', '/', '~', '$']) || package.starts_with("file:");
    (!is_local && !exact.is_match(package)).then_some(package)
}

/// The value of the first of the `naming` flags, or else the first word that is no flag.
fn operand<'a>(words: &[&'a str], takes_value: &dyn Fn(&str) -> bool, naming: &[&str]) -> Option<&'a str> {
    let mut words = words.iter().copied();
    loop {
        let word = words.next()?;
        match word.split_once('=') {
            _ if !word.starts_with('-') => return Some(word),
            Some((flag, value)) if naming.contains(&flag) => return Some(value),
            None if naming.contains(&word) => return words.next(),
            None if word != "--" && takes_value(word) => _ = words.next(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_exact_version_is_pinned() {
        for (line, expected) in [
            ("npx -y @acme/server /data", Some("@acme/server")),
            ("npx -y @acme/server@latest", Some("@acme/server@latest")),
            ("npx server@^1.2.3", Some("server@^1.2.3")),
            ("npx -p @acme/server@1.2.3 serve", None),
            ("npx ./local", None),
            ("uvx --python 3.12 server", Some("server")),
            ("uvx --from=server==1.2 serve", None),
            ("docker run -i --rm -e KEY registry.test:5000/server", Some("registry.test:5000/server")),
            ("docker run -v a:b server:1.2", None),
            ("node server.js", None),
        ] {
            let command: Vec<_> = line.split(' ').map(String::from).collect();
            assert_eq!(super::unpinned(&command), expected, "{line}");
        }
    }
}
