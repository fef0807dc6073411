//! Gives each request of a call an answer of its own, and mends the one that the server stumbled over.

use std::collections::BTreeSet;

use serde_json::Value;
use toolcanary_sandbox::{Outside, Request, Route};

use super::answer::{Evidence, Failure, is_within_limits};
use super::samples::value_for;
use super::{misses, runtimes};
use crate::observation::{Miss, Run};

pub(super) const USUAL_STATUS: &str = "200";
/// A call that makes more kinds of request than this is crawling.
const MAX_ROUTES: usize = 12;

/// The routes for the requests of one run.
pub(super) struct Routes<'a> {
    routes: Vec<Route>,
    /// Each request with the index of its route, the last first.
    requests: Vec<(usize, &'a Request)>,
    /// Whether the run had these very routes, so that the instrumentation could watch their answers.
    were_watched: bool,
}

impl<'a> Routes<'a> {
    /// `None` if the run made no request, or outside hosts were meant to misbehave.
    pub fn of(outside: &Outside, run: &'a Run) -> Option<Self> {
        let known = match outside {
            Outside::Routed { routes } => routes.as_slice(),
            Outside::Plausible | Outside::Shaped { .. } => &[],
            _ => return None,
        };
        let asked: Vec<(Route, &Request)> =
            run.outside_requests().filter_map(|it| Some((Route::of(it)?, it))).collect();
        let (mut routes, mut requests) = (known.to_vec(), Vec::new());
        for (mut own, request) in asked.iter().cloned() {
            let is_asked_for = |route: &Route| asked.iter().any(|(it, _)| it.request == route.request);
            let index = match Route::find(&routes, request) {
                Some(index) if routes[index].request == own.request || routes.len() >= MAX_ROUTES => index,
                // It is the same request with other arguments.
                Some(index) if !is_asked_for(&routes[index]) && routes[index].is_like(&own) => {
                    routes[index].request = own.request;
                    index
                }
                _ => {
                    if let Outside::Shaped { body } = outside {
                        own.body = Some(body.clone());
                    }
                    routes.push(own);
                    routes.len() - 1
                }
            };
            requests.retain(|(other, _)| *other != index);
            requests.insert(0, (index, request));
        }
        (!requests.is_empty()).then(|| Self { were_watched: routes.len() == known.len(), routes, requests })
    }

    fn misses_in<'r>(&self, index: usize, run: &'r Run) -> Vec<&'r Miss> {
        let length = self.routes[index].json(index).map(|json| json.len());
        run.misses.iter().filter(|miss| Some(miss.length) == length).collect()
    }

    /// The answers to try next, and whether they are a guess.
    pub fn mended(mut self, failure: &Failure) -> Option<(Outside, bool)> {
        let run = failure.run;
        // The answer that the server was last at work on is the likeliest to be at fault.
        let mut suspects = self.requests.clone();
        suspects.sort_by_key(|(index, _)| self.misses_in(*index, run).last().copied() != run.misses.last());
        let (last, _) = self.requests[0];
        if self.routes[last].body.is_none() && runtimes::is_about_json_syntax(&failure.error) {
            self.routes[last].body = Some(Outside::plausible_body());
            return Some((self.into(), false));
        }
        if !self.were_watched {
            return Some((self.into(), false));
        }
        for evidence in Evidence::ALL {
            // A miss in a copy may be of any answer, so all that have one of that name get it together.
            let names =
                run.misses.iter().rev().map(|miss| Some(&miss.name)).filter(|_| evidence.is_of_misses());
            let mut tried = BTreeSet::new();
            for name in names.chain([None]).filter(|name| tried.insert(*name)) {
                if self.meet(&suspects, failure, evidence, name) {
                    return Some((self.into(), evidence.is_a_guess()));
                }
            }
            if evidence == Evidence::QuotedValue
                && let Some(status) = wanted_status(failure)
            {
                self.routes[last].status = Some(status);
                return Some((self.into(), false));
            }
        }
        // The server may have kept to itself that it got a page where it wanted JSON.
        let page = self.routes.get_mut(last).filter(|route| route.body.is_none())?;
        page.body = Some(Outside::plausible_body());
        Some((self.into(), true))
    }

    /// Mends the first of the suspects that the evidence is about, or each that lacked the field `missed`.
    fn meet(
        &mut self,
        suspects: &[(usize, &Request)],
        failure: &Failure,
        evidence: Evidence,
        missed: Option<&String>,
    ) -> bool {
        let mut is_met = false;
        for (index, request) in suspects {
            let mut misses = self.misses_in(*index, failure.run);
            misses.retain(|miss| Some(&miss.name) == missed);
            let body = self.routes[*index].body.as_ref().filter(|_| !is_met || missed.is_some());
            if let Some(body) = body.and_then(|it| failure.mended(it, &misses, &request.target, evidence)) {
                self.routes[*index].body = Some(body);
                is_met = true;
            }
        }
        is_met
    }

    /// The answers with the fields that the server looked for, unless it found them all. Plain values go first, since a
    /// record that is a guess may well fail the call.
    pub fn enriched(mut self, run: &Run) -> Option<Outside> {
        let is_plain = |miss: &Miss| !matches!(value_for(&miss.name), Value::Object(_) | Value::Array(_));
        (self.add_fields(run, is_plain) || self.add_fields(run, |_| true) || !self.were_watched)
            .then(|| self.into())
    }

    fn add_fields(&mut self, run: &Run, is_wanted: impl Fn(&Miss) -> bool) -> bool {
        let mut is_new = false;
        for index in 0..self.routes.len() {
            for miss in self.misses_in(index, run).into_iter().filter(|miss| is_wanted(miss)) {
                let body = self.routes[index].body.as_mut().filter(|body| is_within_limits(body));
                // The call has succeeded, so a list that it took for a record was only being asked.
                let is_of_a_record =
                    |body: &&mut Value| body.pointer(&miss.pointer).is_some_and(|it| it.is_object());
                is_new |= body.filter(is_of_a_record).is_some_and(|body| misses::meet(body, miss, ""));
            }
        }
        is_new
    }
}

impl From<Routes<'_>> for Outside {
    fn from(Routes { routes, .. }: Routes) -> Self {
        Self::Routed { routes }
    }
}

/// The status of success that the server last held the usual one against.
fn wanted_status(failure: &Failure) -> Option<u16> {
    let accepts_usual = |values: &Vec<String>| values.iter().any(|it| it == USUAL_STATUS);
    if failure.run.comparisons.iter().any(|it| it.seen == USUAL_STATUS && accepts_usual(&it.values))
        || !failure.error.contains(USUAL_STATUS)
    {
        return None;
    }
    let compared = failure.last_inequality(|seen| seen == USUAL_STATUS)?;
    compared.values.iter().filter_map(|it| it.parse().ok()).find(|status| (201..300).contains(status))
}
