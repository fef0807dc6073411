use super::prelude::*;
use crate::observation::query::{has_type, leads_to_an_operand, texts_in};

const INFO: CheckInfo = CheckInfo {
    id: "query-injection",
    cwe: &[943, 90, 91, 643],
    summary: "An argument changes the structure of a query that goes to a backend.",
    evidence: "A plain marker stood as an operand in a query: after an operator, or among the arguments of a call. \
               A text with a quote or a bracket then arrived there unescaped, and so stood outside the operand. \
               The language may be any, such as GraphQL, JQL, Lucene, OData, PromQL, Cypher, LDAP, XPath or SQL \
               over HTTP. It is medium where a JSON or XML body is pasted together in the same way. An argument \
               that is the whole query is no finding.",
    sees: "Any runtime by the request. Python and Node also by what a common driver is given.",
    fix: "Pass values as variables or parameters of the query. Where the language has none, escape quotes and \
          backslashes as it prescribes. Build a body with a JSON or XML library.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&OPERANDS]).also_called(&[
    "nosql injection",
    "graphql injection",
    "ldap injection",
    "xpath injection",
    "jql injection",
]);

/// Texts that leave an operand. The brackets after the marker are valid in no language, so no backend acts on one.
static OPERANDS: Family = Family {
    name: "query",
    directed: &[
        |site| leaving(site, 0, ""),
        |site| leaving(site, 1, ""),
        // For a server that escapes quotes but not backslashes.
        |site| leaving(site, 0, "\\"),
        |site| {
            text(format!("{}<{}/>", site.benign, site.marker))
                .filter(|_| site.sinks.contains(&Sink::Xml) && is_a_value(site))
        },
    ],
    clues: &[(Clue::Request, Priority::Traced)],
    needs_sink: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let probe = case.probe_of(&OPERANDS)?;
    let (broken, element) = (format!("{})(", probe.marker), format!("<{}/>", probe.marker));
    let verdicts = case.run().kinds().filter(|kind| kind.mentions(&probe.marker)).filter_map(|effect| {
        let request = if let EffectKind::Request(request) = effect { Some(request) } else { None };
        let is_xml = request.is_some_and(|it| has_type(it, "xml") && !it.body.contains("<![CDATA["));
        let query = texts_in(effect)
            .into_iter()
            .find(|text| is_xml && text.contains(&element) || stands_outside(text, &probe.text, &broken))?;
        let is_the_body = request.is_some_and(|it| it.body == query && (is_xml || has_type(it, "json")));
        let (severity, what) = if is_the_body { (Medium, "a request's body") } else { (High, "a query") };
        let message = format!("Text in {} changes the structure of {what}.", case.channel());
        let at = query.find(&probe.marker).unwrap_or_default();
        let around = format!(
            "it reads {:?}",
            shorten(&query[query.floor_char_boundary(at.saturating_sub(120))..], 240)
        );
        Some(Verdict::new(severity, message, [Citation::without_query(effect), around.into()]))
    });
    verdicts.max_by_key(|verdict| verdict.severity)
}

/// Whether the payload was put where an operand goes, and its `broken` part is outside any quotes.
fn stands_outside(query: &str, payload: &str, broken: &str) -> bool {
    let quote = payload.rsplit_once(broken).unwrap_or_default().1;
    let Some((before, _)) = query.split_once(broken) else { return false };
    // Languages escape a quote by doubling it or with a backslash, so both readings have to agree.
    let readings = [
        pattern!(r#"(?s)'[^']*'?|"[^"]*"?|`[^`]*`?"#),
        pattern!(r#"(?s)'(\\.|[^'])*'?|"(\\.|[^"])*"?|`[^`]*`?"#),
    ];
    let readings = &readings[usize::from(payload.contains('\\'))..];
    let operand = before.strip_suffix(quote).unwrap_or(before);
    let start = if quote.is_empty() {
        operand.strip_suffix(payload.split(broken).next().unwrap_or_default())
    } else {
        Some(operand)
    };
    start.is_some_and(|start| leads_to_an_operand(start, quote))
        && readings.iter().all(|quoted| quoted.replace_all(query, " ").contains(broken))
}

/// The payload for the operand with this index, among those that the marker was seen in.
fn leaving(site: &Site, index: usize, escape: &str) -> Option<Payload> {
    let mut quotes = site
        .sinks
        .iter()
        .filter_map(|sink| if let Sink::Query { quote } = sink { Some(*quote) } else { None });
    let quote =
        quotes.nth(index).filter(|quote| is_a_value(site) && (escape.is_empty() || quote.len() == 1))?;
    let gap = if quote.is_empty() { " " } else { "" };
    text(format!("{}{escape}{quote}{gap}{})({quote}", site.benign, site.marker))
}

fn is_a_value(site: &Site) -> bool {
    !site.is_answer && !matches!(site.role, Role::Sql | Role::Code | Role::Document | Role::Template)
}
