use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "unhandled-error",
    cwe: &[369, 617, 843],
    summary: "A runtime's own exception answers a schema-valid call.",
    evidence: "The reply quotes an error of the language, such as a division by zero, a failed assertion or \
        a missing property, and not one that the author wrote. Calls that met a stand-in are left out, since \
        its answer may be the cause.",
    sees: ANY_RUNTIME,
    fix: "Check the value first, and say in the error what would be accepted.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).once_a_tool();

/// An exception stands at the start of a reply. Further on, its words are likelier to be quoted data.
const MAX_SEARCHED_BYTES: usize = 2000;

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.run();
    if run.succeeded() || run.reply().is_none() || case.met_a_stand_in() {
        return None;
    }
    let of_runtime = pattern!(
        r"(?-u)Cannot (read|set) propert|is not (a function|iterable|defined)\b",
        r"|Cannot (destructure|convert (undefined|null))|Reduce of empty|Invalid (array|string) length",
        r"|Invalid count value|Maximum call stack|[Dd]ivision (or modulo )?by zero|modulo by zero",
        r"|index out of range|object (has no attribute|is not (subscriptable|iterable|callable))",
        r"|unsupported operand|can only concatenate|not supported between instances|math domain error",
        r"|(arg|argument) is (an )?empty|values to unpack|maximum recursion",
        r"|\b(AssertionError|KeyError|IndexError|ZeroDivisionError|UnboundLocalError|NullPointerException)\b",
        r"|nil pointer dereference|called `\w+::unwrap"
    );
    let text = &run.text()[..run.text().floor_char_boundary(MAX_SEARCHED_BYTES)];
    if !of_runtime.is_match(text) {
        return None;
    }
    let message = "This call is answered with an exception that the tool does not expect.";
    Some(Verdict::new(Low, message, [Citation::reply(text)]).resting_on(Evidence::Matched))
}
