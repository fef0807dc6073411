//! Gives a server the ports, addresses, databases and browsers that it seeks, and takes back what is of no use.

use std::collections::BTreeSet;

use toolcanary_sandbox::{Facility, OutsideAddress, SandboxSpec};

use crate::generate::backend::refuses_address;
use crate::observation::Run;

/// What has been tried for one server.
#[derive(Default)]
pub(super) struct Facilities {
    /// The last that was given, until the server has been seen to use it.
    on_trial: Option<Facility>,
    tried: BTreeSet<Facility>,
}

impl Facilities {
    /// Gives later servers one more thing that this failed run sought. Returns whether there was any.
    pub fn add(&mut self, run: &Run, sandbox_spec: &SandboxSpec) -> bool {
        let sent: String = run.sent.iter().map(|call| call.arguments.to_string()).collect();
        // A port that an argument names is not the server's backend.
        let sought =
            run.sought.iter().filter(|it| it.port().is_none_or(|port| !sent.contains(&port.to_string())));
        let has_an_address =
            sandbox_spec.facilities().iter().any(|it| matches!(it, Facility::Address { .. }));
        let addresses =
            [OutsideAddress::Ipv4, OutsideAddress::Ipv6].map(|address| Facility::Address { address });
        let addresses = addresses.iter().filter(|_| !has_an_address && refuses_address(run));
        let given = sought
            .chain(addresses)
            .find(|it| self.tried.insert((*it).clone()) && sandbox_spec.add_facility(it));
        if given.is_some() {
            self.on_trial = given.cloned();
        }
        given.is_some()
    }

    /// Whether the stand-in was put somewhere between these two runs of one input, to no avail.
    pub fn was_in_vain(&self, before: &Run, run: &Run) -> bool {
        match self.on_trial {
            Some(Facility::Port { port }) => run.outside_requests().all(|request| request.port != port),
            Some(Facility::Address { .. }) => refuses_address(run) || run.text() == before.text(),
            _ => false,
        }
    }

    pub fn keep(&mut self) {
        self.on_trial = None;
    }

    /// Returns whether any was on trial.
    pub fn take_back(&mut self, sandbox_spec: &SandboxSpec) -> bool {
        self.on_trial.take().inspect(|facility| sandbox_spec.remove_facility(facility)).is_some()
    }
}
