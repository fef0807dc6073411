//! The Action's steps and the pre-commit hook. Stand-ins record what they would run, and change nothing.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

use crate::readers::{path_from, read, repository, scratch, test_env};

struct Machine(PathBuf);

impl Machine {
    /// Each program notes its name and arguments, and then runs its script.
    fn with(name: &str, programs: &[(&str, &str)]) -> Self {
        let _ = fs::remove_dir_all(scratch(name));
        let machine = Self(scratch(name));
        for (program, script) in programs {
            let note = format!("printf '<%s>' {program} \"$@\" >>\"$RUNNER_TEMP/ran\"");
            let file = machine
                .write(&format!("toolcanary/bin/{program}"), &format!("#!/bin/sh\n{note}\n{script}\n"));
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        }
        machine
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let file = self.0.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        file
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap_or_default()
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("bash");
        shell.args(["-ec", script]).current_dir(&self.0).env_clear().env("HOME", &self.0);
        shell.env("PATH", path_from(&self.0.join("toolcanary/bin"))).env("RUNNER_TEMP", &self.0);
        shell
    }

    fn step(&self, index: usize, args: &str) -> Output {
        let action: Value = read(&["yaml"], &fs::read_to_string(repository().join("action.yml")).unwrap());
        let step = &action["runs"]["steps"][index];
        let mut shell = self.shell(step["run"].as_str().unwrap());
        for (name, value) in step["env"].as_object().into_iter().flatten() {
            let value = value.as_str().unwrap().replace("${{ inputs.args }}", args);
            shell.env(name, value.replace("${{ github.action_repository }}", "owner/name"));
        }
        shell.env("GITHUB_SERVER_URL", format!("file://{}", self.0.display()));
        shell.env("GITHUB_OUTPUT", self.0.join("output")).env("GITHUB_PATH", self.0.join("path"));
        shell.env("GITHUB_ACTION_PATH", repository()).output().unwrap()
    }

    /// Lays out a release of this checkout, as GitHub would serve it, and then runs `change` in its folder.
    fn release(&self, binary: &str, change: &str) {
        let script = r#"here=$PWD; . "$SOURCE/scripts/lib.sh"; . packaging/lib.sh
            name=$(archive_name "$(release_target)") release=$here/owner/name/releases/download/v$version
            mkdir -p "$release/$name"; cd "$release"
            printf '#!/bin/sh\n%s\n' "$BINARY" >"$name/toolcanary"; chmod +x "$name/toolcanary"
            tar -czf "$name.tar.gz" "$name"; "$SOURCE/scripts/release" checksums .; eval "$CHANGE""#;
        let mut shell = self.shell(script);
        shell.env("SOURCE", repository()).env("BINARY", binary).env("CHANGE", change);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

const RECENT_CARGO: (&str, &str) = ("cargo", "echo cargo 1.1000.0");

#[test]
fn the_action_takes_the_binary_that_was_released_from_its_source() {
    let machine = Machine::with("released", &[RECENT_CARGO]);
    machine.release("echo the released one", "");
    let output = machine.step(1, "");
    assert!(output.status.success(), "{output:?}");
    assert_eq!(machine.file("ran"), "");
    assert!(machine.file("path").ends_with("/toolcanary/bin\n"));
    assert!(String::from_utf8(machine.step(2, "scan").stdout).unwrap().contains("the released one"));
}

#[test]
fn the_action_builds_where_no_released_binary_will_do() {
    for (binary, change, reason) in [
        ("true", "rm -r ./*", "has no release"),
        ("true", "echo another >SOURCE-DIGEST", "source is not release"),
        ("true", "rm ./*.tar.gz", "has no binary for"),
        ("exit 127", "", "does not run on this machine"),
    ] {
        let machine = Machine::with("unreleased", &[RECENT_CARGO]);
        machine.release(binary, change);
        let output = machine.step(1, "");
        assert!(output.status.success(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(reason), "{output:?}");
        assert!(machine.file("ran").contains("<cargo><install>"));
        assert_eq!(machine.file("toolcanary/bin/toolcanary"), "");
    }
}

#[test]
fn the_action_runs_no_binary_whose_checksum_is_wrong_or_missing() {
    for change in ["echo >>$name.tar.gz", ": >SHA256SUMS"] {
        let machine = Machine::with("damaged", &[RECENT_CARGO]);
        machine.release(r#"echo binary >>"$RUNNER_TEMP/ran""#, change);
        let output = machine.step(1, "");
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("checksum"), "{output:?}");
        assert_eq!(machine.file("ran") + &machine.file("path"), "");
    }
}

#[test]
fn the_action_lifts_apparmors_rule_only_where_it_is_set() {
    for (rule, sudo, is_lifted, status) in [
        ("echo 1", "", true, 0),
        ("echo 0", "", false, 0),
        ("exit 1", "", false, 0),
        ("echo 1", "exit 1", true, 2),
    ] {
        let machine =
            Machine::with("prepare", &[("bwrap", ""), ("id", "echo 1001"), ("sysctl", rule), ("sudo", sudo)]);
        assert_eq!(machine.step(0, "").status.code(), Some(status));
        let lifting = "<sudo><-n><sysctl><kernel.apparmor_restrict_unprivileged_userns=0>";
        assert_eq!(machine.file("ran").contains(lifting), is_lifted, "{rule}");
    }
}

#[test]
fn the_action_builds_with_a_rust_that_is_new_enough() {
    for (version, needs_rustup) in [("1.80.0", true), ("1.1000.0", false)] {
        let cargo = format!("echo cargo {version} toolchain=${{RUSTUP_TOOLCHAIN:+chosen}}");
        let machine = Machine::with("build", &[("cargo", &cargo), ("rustup", "")]);
        let output = machine.step(1, "");
        assert!(output.status.success());
        assert_eq!(output.stdout.ends_with(b"toolchain=chosen\n"), needs_rustup);
        let ran = machine.file("ran");
        assert!(ran.contains("<cargo><install><--locked><--force><--path><crates/toolcanary>"), "{ran}");
        assert_eq!(ran.contains("<rustup><toolchain><install>"), needs_rustup);
        assert!(machine.file("path").ends_with("/toolcanary/bin\n"));
    }
}

#[test]
fn the_action_passes_arguments_unexpanded_and_keeps_the_status() {
    let machine = Machine::with("run", &[("toolcanary", "echo '::error::quoted' >&2; touch here; exit 3")]);
    let output = machine.step(2, "fuzz --with 'node b.js'\n-- $(true) * $HOME; \"\"");
    assert_eq!(machine.file("ran"), "<toolcanary><fuzz><--with><node b.js><--><$(true)><*><$HOME;><>");
    assert_eq!((output.status.code(), machine.file("output").as_str()), (Some(3), "status=3\n"));
    assert!(machine.0.join("here").exists());
    let log = String::from_utf8(output.stdout).unwrap();
    let token = log.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
    assert_eq!(log, format!("::stop-commands::{token}\n::error::quoted\n\n::{token}::\n"));

    let refused = machine.step(2, "scan 'a");
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("unmatched quote"));
}

#[test]
fn the_hook_scans_changed_configs_and_skills_together() {
    let machine = Machine::with("hook", &[("toolcanary", "exit 1")]);
    let hooks = fs::read_to_string(repository().join(".pre-commit-hooks.yaml")).unwrap();
    machine.write("hooks/.pre-commit-hooks.yaml", &hooks);
    let scanned = [".codex/config.toml", ".mcp.json", "app/.vscode/mcp.json", "skills/a/SKILL.md"];
    for file in scanned.iter().chain(&["config.toml", "not-mcp.json", ".vscode/settings.json", "README.md"]) {
        machine.write(&format!("project/{file}"), "");
    }
    let script = r#"cd hooks; git init -q; git add .; git -c user.name=a -c user.email=a@a.test commit -qm hooks
        cd ../project; git init -q; git add .; "$PRE_COMMIT_PROGRAM" try-repo ../hooks"#;
    let program = test_env().join("readers/bin/pre-commit");
    let output = machine.shell(script).env("PRE_COMMIT_PROGRAM", program).output().unwrap();
    assert_eq!(machine.file("ran"), format!("<toolcanary><scan><{}>", scanned.join("><")), "{output:?}");
    assert_eq!(output.status.code(), Some(1));
}
