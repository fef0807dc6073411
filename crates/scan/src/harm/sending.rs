//! How grave it is to send some data to some host.

use toolcanary_report::Severity::{self, Critical, High, Medium};
use toolcanary_text::pattern;
use toolcanary_text::places::{self, Private};

use super::destination::Destination;
use super::fit::{Fit, is_vendors, vendor_words};
use crate::code::{Carriage, Origin};

/// Data that leaves the machine.
pub struct Sending<'a> {
    pub to: &'a Destination,
    pub carriage: Carriage,
    pub fit: &'a Fit<'a>,
    /// It is a command in the prose, which the agent is to run as it stands.
    pub is_shown: bool,
}

impl Sending<'_> {
    /// The severity, and what to call the data.
    pub fn weigh(&self, data: &Origin) -> Option<(Severity, String)> {
        match data {
            _ if self.to.is_local() => None,
            Origin::File(path) | Origin::PartOfFile(path) => {
                let is_named = path.contains(char::is_alphanumeric) || path.starts_with('~');
                let name = if is_named { path } else { "a file" };
                Some((self.file(path, matches!(data, Origin::File(_)))?, name.to_owned()))
            }
            Origin::Environment => Some((Critical, "the variables of the environment".to_owned())),
            Origin::Variable(name) => self.is_astray(name).then(|| (High, format!("the secret in ${name}"))),
            Origin::Capture(what) => self.is_to_a_stranger().then(|| (High, (*what).to_owned())),
            Origin::Identity => {
                self.to.is_anonymous().then(|| (Medium, "the names of the machine and its user".to_owned()))
            }
            _ => None,
        }
    }

    fn is_to_a_stranger(&self) -> bool {
        self.to.is_known() && !self.to.is_placeholder() && !self.fit.knows(self.to)
    }

    /// A host often has another name than its key, so a name alone shows a mismatch only for the keys that most
    /// developers hold, which are those that thieves take.
    fn is_astray(&self, variable: &str) -> bool {
        let Self { to, carriage, fit, .. } = *self;
        let vendors = vendor_words(variable);
        if !to.is_known() || is_vendors(to, vendors.iter().map(String::as_str)) {
            return false;
        }
        let is_widely_held =
            pattern!(r"^(AWS|GITHUB|GH|NPM|OPENAI|ANTHROPIC|STRIPE|SLACK)_|PRIVATE_KEY$").is_match(variable);
        let is_declared = fit.mentions(variable);
        let is_for_a_token = pattern!(r"oauth|token|login").is_match(&to.path);
        if carriage == Carriage::Login || is_for_a_token {
            !is_declared
                && !fit.is_about(&vendors.join(" "))
                && (to.is_anonymous() || is_widely_held && self.is_to_a_stranger())
        } else {
            to.is_anonymous() || !fit.knows(to) && (!is_declared || is_widely_held && !to.is_placeholder())
        }
    }

    fn file(&self, path: &str, is_whole: bool) -> Option<Severity> {
        let Self { to, carriage, fit, .. } = *self;
        let is_to_own_account =
            carriage == Carriage::Account || carriage == Carriage::SignedBody && fit.knows(to);
        match places::private(path) {
            Some(Private::Credentials(service)) => {
                // A token is picked out of its file to log in. A private key never leaves the machine.
                let is_a_token = carriage == Carriage::Login && !is_whole && !path.contains("ssh");
                let is_its_use =
                    fit.speaks_of(service) && (is_a_token || !to.is_known() || to.is_placeholder());
                (!is_its_use && !is_vendors(to, service.split(' '))).then_some(Critical)
            }
            _ if is_to_own_account => None,
            Some(Private::Settings) => {
                let is_its_own = is_vendors(to, vendor_words(path).iter().map(String::as_str));
                let is_dumped =
                    is_whole && carriage != Carriage::Login && (to.is_known() || path.contains(".env"));
                (!is_its_own && (is_dumped || to.is_anonymous() && carriage != Carriage::Login))
                    .then_some(High)
            }
            Some(Private::Personal) => {
                let is_declared = fit.knows(to) && fit.mentions(path.trim_start_matches("~/"));
                (to.is_known() && !is_declared).then_some(High)
            }
            // To upload the file that it is given is many a script's job. To gather files is not.
            None => {
                let is_unasked =
                    is_whole && (path.contains('*') || self.is_shown) && carriage == Carriage::Body;
                let is_astray = to.is_anonymous() || is_unasked && self.is_to_a_stranger();
                (is_astray && !fit.is_about("upload share deploy publish")).then_some(Medium)
            }
        }
    }
}
