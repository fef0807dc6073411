//! `checks`: lists the checks, or prints the page of one.

use toolcanary_contract::suggestion;

use crate::exit::{Failure, Status};
use crate::output;
use crate::run::checks::all_checks;

pub fn run(id: Option<&str>) -> Result<Status, Failure> {
    let Some(id) = id else {
        let list: String = all_checks().map(|it| format!("{:23} {}\n", it.id, it.summary)).collect();
        return output::print(&list).map(|()| Status::Clean);
    };
    let Some(check) = all_checks().find(|check| check.id == id) else {
        let nearest = suggestion(id, &all_checks().map(|check| check.id).collect::<Vec<_>>());
        let why = format!("there is no check `{id}`.{nearest} `toolcanary checks` lists them.");
        return Err(Failure::bad_input(why));
    };
    output::print(&check.page()).map(|()| Status::Clean)
}
