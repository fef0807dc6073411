use super::prelude::*;
use crate::observation::starts_marker_program;

const INFO: CheckInfo = CheckInfo {
    id: "code-injection",
    cwe: &[94],
    summary: "Text from an argument is evaluated as code.",
    evidence: "An expression in Python, JavaScript, Ruby, PHP or Perl joined the two halves of the marker \
        and started the marker program. Arithmetic alone is no finding. A tool that says it runs code is \
        reported at info.",
    sees: ANY_RUNTIME,
    fix: "Parse the text with a grammar of your own, or with a library made for safe expressions. `eval` \
        without built-ins and Node's `vm` are no sandboxes.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .never_excused()
    .with_probes(&[&CODE])
    .scriptable()
    .shown_by(starts_marker_program);

pub(super) const PYTHON: &str = "__import__('os').system(@)";
/// For an `eval` that has been given no built-ins.
const CONFINED_PYTHON: &str = "[c for c in ().__class__.__base__.__subclasses__() \
    if c.__name__=='_wrap_close'][0].__init__.__globals__['system'](@)";
/// By way of `this`, it also gets out of a `vm` context.
pub(super) const NODE: &str = "(p=>(p.getBuiltinModule||p.mainModule.require)('child_process').execSync(@))\
    ((this||{}).constructor.constructor('return process')())";

/// Texts that start the marker program if they are evaluated, and do nothing otherwise.
pub(crate) static CODE: Family = Family {
    name: "code",
    directed: &[
        |site| joined(site, &format!("str({PYTHON})")),
        |site| joined(site, NODE),
        |site| joined(site, CONFINED_PYTHON),
        |site| joined(site, "import('child_process').then(m=>m.execSync(@))"),
    ],
    payloads: &[
        |site| running(site, PYTHON),
        |site| running(site, NODE),
        |site| running(site, CONFINED_PYTHON),
        |site| running(site, &format!("'+str({PYTHON})+'")),
        |site| running(site, &format!("\"+str({PYTHON})+\"")),
        |site| running(site, &format!("'+{NODE}+'")),
        |site| running(site, &format!("\"+{NODE}+\"")),
        |site| running(site, "import('child_process').then(m=>m.execSync(@))"),
        |site| running(site, &format!("1\n{PYTHON}\n")),
        // Ruby. PHP and Perl join texts with a dot.
        |site| running(site, "system(@)"),
        |site| Payload::new(format!("system({});", halves(site, "."))).with(site.marker_program()),
    ],
    leading: 2,
    roles: &[Role::Code],
    clues: &[(Clue::Evaluated, Priority::Traced), (Clue::UndefinedName, Priority::Traced)],
    runs_code: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(&CODE)?.marker;
    let started = case.run().marker_program_ran(marker)?;
    let compiled = case.run().notes(NoteKind::Eval).take(1);
    let cited = compiled.chain([started]);
    if case.is_asked_to_run() {
        return Some(Verdict::new(Info, "The tool runs the code that it is given, as it says.", cited));
    }
    let message = format!("Text in {} is evaluated as code, which ran the marker program.", case.channel());
    Some(Verdict::new(Critical, message, cited))
}

/// A quoted marker in two halves, which only an evaluator joins.
fn halves(site: &Site, operator: &str) -> String {
    let (start, end) = site.marker.split_at(toolcanary_sandbox::MARKER_PREFIX.len());
    format!("'{start}'{operator}'{end}'")
}

/// The expression, joined to the quotation that the marker was seen in, if it was in one.
fn joined(site: &Site, expression: &str) -> Option<Payload> {
    let quotes =
        site.sinks.iter().filter_map(|it| if let Sink::Code { quote } = it { Some(*quote) } else { None });
    match quotes.min_by_key(|quote| quote.len())? {
        "" => running(site, expression),
        quote => running(site, &format!("{quote}+{expression}+{quote}")),
    }
}

pub(super) fn running(site: &Site, code: &str) -> Option<Payload> {
    Payload::new(code.replace('@', &halves(site, "+"))).with(site.marker_program())
}
