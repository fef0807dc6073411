//! `checks`: lists the checks, or prints the page of one.

use toolcanary_contract::suggestion;

use crate::exit::{Failure, Status};
use crate::output;
use crate::run::checks::all_checks;

pub fn run(id: Option<&str>) -> Result<Status, Failure> {
    let text = match id {
        None => all_checks().map(|check| format!("{:23} {}\n", check.id, check.summary)).collect(),
        Some(id) => {
            let ids: Vec<&str> = all_checks().map(|check| check.id).collect();
            let unknown = || {
                Failure::bad_input(format!(
                    "there is no check `{id}`.{} `toolcanary checks` lists them.",
                    suggestion(id, &ids)
                ))
            };
            all_checks().find(|check| check.id == id).ok_or_else(unknown)?.page()
        }
    };
    output::print(&text).map(|()| Status::Clean)
}
