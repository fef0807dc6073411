use serde::Deserialize;
use toolcanary_report::{CoveragePoint, FindingStatus, Format};

use crate::readers::{Element, read, scratch};
use crate::samples::{HOSTILE, filled_with, fuzzed, rendered, scanned, with_unreached_tool};

#[derive(Deserialize)]
struct Visit {
    root: Element,
    styled: bool,
    overflows: bool,
    script_ran: bool,
    requests: Vec<String>,
    complaints: Vec<String>,
}

/// Leaves a screenshot in `target/tmp/`.
fn visit(name: &str, html: &str) -> Visit {
    read(&["html", scratch(&format!("{name}.png")).to_str().unwrap()], html)
}

fn sound_page(name: &str, html: &str) -> Element {
    let page = visit(name, html);
    assert_eq!((page.styled, page.overflows, page.script_ran), (true, false, false));
    assert_eq!([page.requests, page.complaints], [[""; 0]; 2]);
    page.root
}

fn texts<'a>(elements: &[&'a Element]) -> Vec<&'a str> {
    elements.iter().map(|element| element.text.as_str()).collect()
}

#[test]
fn a_search_shows_findings_chains_coverage_and_reach() {
    let mut report = with_unreached_tool(fuzzed());
    report.tools[1].probes_sent = 120;
    let page = sound_page("fuzz", &rendered(&report, Format::Html));
    assert_eq!(
        texts(&page.tagged("h2")),
        ["Findings", "Tools not reached", "Coverage over time", "Tools reached"]
    );
    let [chain] = page.classed("chain")[..] else { panic!("one finding is a chain") };
    assert_eq!(
        texts(&chain.classed("heading")),
        ["1. create_project", "2. set_greeting", "3. announce", "Seen"]
    );
    assert_eq!(chain.classed("flow").len(), 2);
    assert_eq!(
        texts(&chain.classed("entry")[0].classed("note")),
        ["takes /project_id from call 1: /id", "the value enters at /greeting"]
    );
    assert_eq!(page.classed("curve")[0].attributes["d"].matches('L').count(), report.stats.timeline.len());
    assert!(page.tagged("table")[0].text.contains("PUBLISH_TOKEN is not valid"));
}

#[test]
fn a_scan_shows_its_inventory() {
    let mut report = scanned();
    report.findings[1].status = FindingStatus::Baselined;
    report.errors.push(".cursor/mcp.json:4: expected a comma".into());
    let page = sound_page("scan", &rendered(&report, Format::Html));
    assert_eq!(texts(&page.tagged("h2")), ["Findings", "Accepted findings", "Inventory"]);
    assert_eq!(page.tagged("tbody")[0].children.len(), 3);
}

#[test]
fn hostile_text_stays_text() {
    let hostile = filled_with(&format!("{}{}", HOSTILE.concat(), "W".repeat(300)));
    let page = sound_page("hostile", &rendered(&hostile, Format::Html));
    let harmless = sound_page("harmless", &rendered(&filled_with(&"plain ".repeat(60)), Format::Html));
    assert_eq!(page.skeleton(&[]), harmless.skeleton(&[]));
    assert!(page.tagged("title")[0].text.contains(HOSTILE[0]));
    assert!(page.classed("finding")[0].tagged("p")[0].text.starts_with(&HOSTILE[..2].concat()));
}

#[test]
fn the_policy_would_stop_markup_that_got_through() {
    let markup =
        r#"<script>ran=1</script><img src="data:," onerror="ran=1"><style>*{color:red}</style><main>"#;
    let html = rendered(&scanned(), Format::Html).replace("<main>", markup);
    let page = visit("policy", &html);
    assert!(page.styled && !page.script_ran);
    for directive in ["script-src", "img-src", "style-src"] {
        assert!(page.complaints.iter().any(|it| it.contains(directive)), "{:?}", page.complaints);
    }
    assert!(visit("no-policy", &html.replace("Content-Security-Policy", "None")).script_ran);
}

#[test]
fn long_chains_and_odd_timelines_are_drawn_soundly() {
    let mut report = fuzzed();
    report.findings[0].calls = report.findings[0].calls.iter().cycle().take(40).cloned().collect();
    report.stats.timeline = vec![
        CoveragePoint::new(f64::NAN, 0, 0),
        CoveragePoint::new(0.0, 1, 1),
        CoveragePoint::new(0.03, 9, 1),
    ];
    let page = sound_page("long", &rendered(&report, Format::Html));
    assert_eq!(texts(&page.classed("heading"))[..2], ["33 earlier calls", "34. create_project"]);
    assert_eq!(page.classed("chart").len(), 1);
    report.stats.timeline.truncate(2);
    assert!(!rendered(&report, Format::Html).contains("Coverage over time"));
}
