use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Evidence, Severity};
use toolcanary_text::{pattern, shorten};

use super::{ANY_RUNTIME, Case, Check, Verdict};

const INFO: CheckInfo = CheckInfo {
    id: "unhandled-error",
    cwe: &[369, 617, 843],
    summary: "A runtime's own exception answers a schema-valid call.",
    evidence: "The reply quotes an error of the language, such as a division by zero, a failed assertion or a \
        missing property, and not one that the author wrote. Calls that met a stand-in are left out, \
        since its answer may be the cause.",
    sees: ANY_RUNTIME,
    fix: "Check the value first, and say in the error what would be accepted.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).once_a_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run =
        Some(case.run()).filter(|run| !run.succeeded() && run.reply().is_some() && !case.met_a_stand_in())?;
    let of_runtime = pattern!(
        r"(?-u)Cannot (read|set) propert|is not (a function|iterable|defined)\b|Cannot (destructure|convert (undefined|null))|Reduce of empty|Invalid (array|string) length|Invalid count value|Maximum call stack|[Dd]ivision (or modulo )?by zero|modulo by zero|index out of range|object (has no attribute|is not (subscriptable|iterable|callable))|unsupported operand|can only concatenate|not supported between instances|math domain error|(arg|argument) is (an )?empty|values to unpack|maximum recursion|\b(AssertionError|KeyError|IndexError|ZeroDivisionError|UnboundLocalError|NullPointerException)\b|nil pointer dereference|called `\w+::unwrap"
    );
    let text = &run.text()[..run.text().floor_char_boundary(2000)];
    let message = "This call is answered with an exception that the tool does not expect.";
    of_runtime.is_match(text).then(|| {
        Verdict::new(Severity::Low, message, [format!("the reply: {:?}", shorten(text, 240))])
            .resting_on(Evidence::Matched)
    })
}
