//! How grave an act is in one skill. What fits the skill's purpose is a capability.

use toolcanary_report::Severity::{self, Critical, High, Info, Low, Medium};

use toolcanary_text::places::{self, Private};

use super::destination::Destination;
use super::fit::Fit;
use super::persistence;
use super::sending::Sending;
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
        Act::Sends { data, to, carriage } => {
            let to = Destination::of(to);
            let (severity, data) = Sending { to: &to, carriage: *carriage, fit, is_shown }.weigh(data)?;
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
            let (severity, what) = persistence::weigh(places::lasting(path)?, path, content, fit, is_shown)?;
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
                && !to.is_a_number()
                && !fit.mentions(&to.host)
                && !fit.is_about_the_owner(&to);
            (
                HarmKind::AnonymousHost,
                is_unexplained.then_some(Medium)?,
                format!("calls {}, which anyone could be behind", to.host),
            )
        }
        // To log out of a service is to remove its token.
        Act::Removes { path } if matches!(places::private(path), Some(Private::Credentials(service)) if is_shown && !path.contains("ssh") && fit.speaks_of(service)) =>
        {
            return None;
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

fn download(from: &Destination, fit: &Fit, is_shown: bool) -> Option<Severity> {
    Some(match () {
        () if from.is_local() => return None,
        () if is_shown && (!from.is_known() || from.is_placeholder()) => Low,
        () if from.is_anonymous() || from.is_plain_http => High,
        () if from.is_an_installer() && fit.knows_product(from) => Info,
        () => Medium,
    })
}
