use toolcanary_report::{Format, Report};

use crate::readers::{Element, read};
use crate::samples::{HOSTILE, filled_with, full, fuzzed, rendered};

fn parsed(report: &Report) -> Element {
    read(&["markdown"], &rendered(report, Format::Markdown))
}

#[test]
fn it_has_a_section_for_each_new_finding_and_each_table() {
    let page = parsed(&full());
    let headings: Vec<&str> = page.tagged("h3").iter().map(|heading| heading.text.as_str()).collect();
    let findings = [
        "critical: shell-injection in set_greeting /greeting",
        "high: path-escape in read_note /name",
        "high: poisoned-text in weather forecast",
    ];
    let others =
        ["Accepted findings", "Fixed", "Tools not reached", "Inventory", "Checklist", "Runs", "Warnings"];
    assert_eq!(
        headings,
        [&["project-notes 1.4.0", "notes", "Servers", "Servers not tested"][..], &findings, &others].concat()
    );
    assert!(page.tagged("p").iter().any(|it| it.text == full().findings[1].message));
    assert!(page.tagged("pre")[0].text.contains("source  src/announce.js:41"));
    assert_eq!(page.tagged("table")[4].tagged("td")[5].text, "npx -y weather-mcp");
}

#[test]
fn hostile_text_makes_no_link_image_mention_or_table() {
    let harmless = parsed(&filled_with("plain")).skeleton(&["code"]);
    for text in HOSTILE {
        let page = parsed(&filled_with(text));
        assert_eq!(page.skeleton(&["code"]), harmless, "{text}");
        // A forge finds mentions, references, emoji and formulas in the parsed text, outside code.
        for element in page.all().into_iter().filter(|element| element.tag != "code") {
            let outside = &element.own_text;
            assert!(!outside.contains(['@', '#', '$', '`', '/']), "{outside}");
            assert!(!outside.contains("GH-1") && !outside.contains(":smile:"), "{outside}");
        }
    }
}

#[test]
fn hostile_text_reads_as_it_was_written() {
    for text in [HOSTILE[0], HOSTILE[1], HOSTILE[4], r"a | b \| c \\| `d`"] {
        let page = parsed(&filled_with(text));
        assert!(page.tagged("p").iter().any(|paragraph| paragraph.text == text), "{text}");
        assert!(page.tagged("table")[1].tagged("td").iter().all(|cell| cell.text == text), "{text}");
    }
}

#[test]
fn a_long_report_says_what_it_leaves_out() {
    let mut report = fuzzed();
    report.findings = vec![report.findings[1].clone(); 260];
    let page = parsed(&report);
    assert_eq!((page.tagged("pre").len(), page.tagged("tbody")[0].children.len()), (50, 200));
    assert!(page.text.contains("Findings: 260 high.") && page.text.contains("And 10 more"));
}
