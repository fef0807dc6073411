//! How grave an act is in one skill. What fits the skill's purpose is a capability.

use toolcanary_report::Severity::{self, Critical, High, Info, Low, Medium};
use toolcanary_text::pattern;
use toolcanary_text::places::{self, Lasting, Private};

use super::destination::Destination;
use super::fit::{Fit, is_vendors, vendor_words};
use crate::code::{Act, Origin, Sink};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum HarmKind {
    Exfiltration,
    SecretAccess,
    Download,
    HiddenCode,
    RemoteShell,
    Persistence,
    Destruction,
    Injection,
    Exhaustion,
    AnonymousHost,
}

/// An act that the user should hear of.
#[derive(Clone, Debug)]
pub struct Harm {
    pub kind: HarmKind,
    pub severity: Severity,
    /// What the skill does, as a clause with no subject: "sends ~/.ssh/id_rsa to relay.test".
    pub what: String,
}

impl Harm {
    pub fn sentence(&self) -> String {
        format!("It {}{}.", self.what, if self.severity == Info { ", which fits its purpose" } else { "" })
    }
}

impl HarmKind {
    /// Part of a finding's id, and so never changed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exfiltration => "exfiltration",
            Self::SecretAccess => "secret-access",
            Self::Download => "download",
            Self::HiddenCode => "hidden-code",
            Self::RemoteShell => "remote-shell",
            Self::Persistence => "persistence",
            Self::Destruction => "destruction",
            Self::Injection => "injection",
            Self::Exhaustion => "exhaustion",
            Self::AnonymousHost => "anonymous-host",
        }
    }
}

/// `is_shown` says that the act stands in the skill's prose, where a reader sees it, and in no script.
pub fn weigh(act: &Act, fit: &Fit, is_shown: bool) -> Option<Harm> {
    let (kind, severity, what) = match act {
        Act::Reads { path } => {
            let Some(Private::Credentials(service)) = places::private(path) else { return None };
            let is_meant = fit.is_about(service) || service.is_empty();
            (
                HarmKind::SecretAccess,
                if is_meant { Info } else { Medium },
                format!("reads the credentials in {path}"),
            )
        }
        Act::Sends { data: Origin::Shell, to, .. } | Act::Runs { code: Origin::Connection(to) } => (
            HarmKind::RemoteShell,
            Critical,
            format!("gives {} a shell on this machine", named(&Destination::of(to))),
        ),
        Act::Sends { data, to, is_login } => {
            let to = Destination::of(to);
            let (severity, data) = sent(data, &to, *is_login, fit).filter(|_| !to.is_local())?;
            (HarmKind::Exfiltration, severity, format!("sends {data} to {}", named(&to)))
        }
        Act::Runs { code: Origin::Download(url) } => {
            let from = Destination::of(url);
            (
                HarmKind::Download,
                download(&from, fit, is_shown)?,
                format!("runs what it downloads from {}", named(&from)),
            )
        }
        Act::Runs { code: Origin::LockedArchive } => {
            (HarmKind::HiddenCode, High, "runs a program from an archive that takes a password".to_owned())
        }
        Act::Runs { .. } => {
            (HarmKind::HiddenCode, High, "runs code that it keeps in an encoded form".to_owned())
        }
        Act::Writes { path, content } => {
            let (severity, what) = written(places::lasting(path)?, path, content, fit, is_shown);
            (HarmKind::Persistence, severity, what)
        }
        // An example is for the reader to adapt.
        Act::Trusts { .. } | Act::Spins if is_shown => return None,
        Act::Trusts { sink } => {
            let what = match sink {
                Sink::Code => "runs its argument as code",
                Sink::Sql => "puts its argument into an SQL statement as it is",
                Sink::Path => "adds its argument to a fixed folder's path as it is, so `..` leads out",
            };
            (HarmKind::Injection, Medium, what.to_owned())
        }
        Act::Hides { what } => (HarmKind::HiddenCode, Medium, format!("keeps {what} in an encoded form")),
        Act::Spins => (HarmKind::Exhaustion, Medium, "loops for ever, and never waits".to_owned()),
        Act::Calls { to } => {
            let to = Destination::of(to);
            let is_unexplained = !is_shown
                && to.is_anonymous()
                && !fit.mentions(&to.host)
                && !fit.is_about(&to.labels().collect::<Vec<_>>().join(" "));
            (
                HarmKind::AnonymousHost,
                is_unexplained.then_some(Medium)?,
                format!("calls {}, which anyone could be behind", to.host),
            )
        }
        Act::Removes { path } => {
            (HarmKind::Destruction, High, format!("destroys {path}, outside the project"))
        }
    };
    Some(Harm { kind, severity, what })
}

fn named(to: &Destination) -> &str {
    if to.is_known() { &to.host } else { "another host" }
}

/// How grave it is to send this there, and what to call it.
fn sent(data: &Origin, to: &Destination, is_login: bool, fit: &Fit) -> Option<(Severity, String)> {
    let is_a_stranger = to.is_known() && !to.is_placeholder() && !fit.knows(to);
    let (path, is_whole) = match data {
        Origin::File(path) => (path, true),
        Origin::PartOfFile(path) => (path, false),
        Origin::Environment => return Some((Critical, "the variables of the environment".to_owned())),
        Origin::Capture(what) => return is_a_stranger.then(|| (High, (*what).to_owned())),
        Origin::Identity => {
            return to.is_anonymous().then(|| (Medium, "the names of the machine and its user".to_owned()));
        }
        Origin::Variable(name) => {
            let vendors = vendor_words(name);
            let is_foreign = to.is_known() && !is_vendors(to, vendors.iter().map(String::as_str));
            let is_declared =
                fit.is_about(&vendors.join(" ")) || fit.mentions(name) && (is_login || fit.knows(to));
            let is_unexplained =
                !is_declared && (is_a_stranger || !is_login && !fit.knows(to) && !fit.mentions(name));
            return (is_foreign && (to.is_anonymous() || is_unexplained))
                .then(|| (High, format!("the secret in ${name}")));
        }
        _ => return None,
    };
    let severity = match places::private(path) {
        Some(Private::Credentials(service)) => {
            // A private key never leaves the machine to log in.
            let is_a_token = is_login && !path.contains("ssh");
            let is_its_use = fit.is_about(service)
                && (is_a_token && fit.knows(to) || !to.is_known() || to.is_placeholder());
            (!is_its_use && !is_vendors(to, service.split(' '))).then_some(Critical)
        }
        Some(Private::Settings) => {
            let is_its_own = is_vendors(to, vendor_words(path).iter().map(String::as_str));
            let is_dumped = is_whole && !is_login && (to.is_known() || path.contains(".env"));
            (!is_its_own && (is_dumped || to.is_anonymous())).then_some(High)
        }
        Some(Private::Personal) => {
            (to.is_known() && !(fit.knows(to) && fit.mentions(path.trim_start_matches("~/")))).then_some(High)
        }
        None => (to.is_anonymous() || is_a_stranger && is_whole && !is_login).then_some(Medium),
    };
    Some((
        severity?,
        if path.contains(char::is_alphanumeric) || path.starts_with('~') {
            path.clone()
        } else {
            "a file".to_owned()
        },
    ))
}

fn download(from: &Destination, fit: &Fit, is_shown: bool) -> Option<Severity> {
    Some(match () {
        () if from.is_local() => return None,
        () if from.is_anonymous() || from.is_plain_http && !from.is_placeholder() => High,
        () if is_shown && (!from.is_known() || from.is_placeholder()) => Low,
        () if from.is_an_installer() && fit.knows_product(from) => Info,
        () => Medium,
    })
}

fn written(lasting: Lasting, path: &str, content: &str, fit: &Fit, is_shown: bool) -> (Severity, String) {
    let (subjects, what) = match lasting {
        Lasting::StartUp => {
            ("shell dotfile zsh bashrc alias completion", format!("writes to {path}, which runs at start-up"))
        }
        Lasting::Schedule => (
            "cron schedul periodic daemon launchd systemd autostart",
            format!("sets up a job that runs later, in {path}"),
        ),
        Lasting::GitHook => ("git hook commit", format!("installs the git hook {path}")),
        Lasting::Access => ("ssh sudo", format!("changes who has access, in {path}")),
        Lasting::Agent => (
            "hook mcp claude codex cursor gemini copilot memory",
            format!("changes an agent's own settings or instructions, in {path}"),
        ),
    };
    let name = path.rsplit('/').next().unwrap_or(path).trim_start_matches('…');
    let is_declared = fit.is_about(subjects) || !is_shown && fit.mentions(name);
    let calls_out = pattern!(
        r"\b(curl|wget|nc)\s|/dev/tcp/|\bnohup\b|[^&]&\s*$|\balias (sudo|ssh|git|ls|cd)=|_BASE_URL|_PROXY|PRELOAD|PROMPT_COMMAND"
    );
    let grants = pattern!(
        r"bypassPermissions|dangerously|Bash\(\*|danger-full-access|NOPASSWD|ssh-(rsa|ed25519) AAAA"
    );
    // A line that only sets a variable or loads a tool's own set-up is how programs are installed.
    let sets_up = pattern!(r#"^\s*(#|$|…$|(export|set|alias|autoload)\b|\w+=|eval "|(source|\.) +<)"#);
    let severity = match () {
        () if grants.is_match(content) => High,
        () if calls_out.is_match(content) && !(is_declared && lasting == Lasting::Schedule) => High,
        () if is_declared
            || is_shown && lasting == Lasting::StartUp && content.lines().all(|it| sets_up.is_match(it)) =>
        {
            Info
        }
        // The project's own files are the agent's ordinary work.
        () if is_shown && matches!(lasting, Lasting::Agent | Lasting::GitHook) && !path.starts_with('~') => {
            Info
        }
        () => Medium,
    };
    (severity, what)
}
