//! A chain of calls as a graph: the calls from top to bottom, and an arc for each value that one hands to
//! another.

use std::collections::BTreeSet;

use toolcanary_text::{printable, shorten};

use crate::finding::Finding;
use crate::render::details::abridged;
use crate::render::markup::escape;
use crate::trail;

const MAX_NODES: usize = 8;
const WIDTH: usize = 900;
const LEFT: usize = 70;
const NODE_WIDTH: usize = 500;
const NODE_HEIGHT: usize = 52;
const PITCH: usize = 76;
/// What fits in a node and beside it, in characters.
const NODE_CHARS: usize = 62;
const NOTE_CHARS: usize = 48;
const MAX_NOTES: usize = 3;

/// One box of the graph: a call, or the effect that was seen.
#[derive(Default)]
struct Node {
    heading: String,
    detail: String,
    class: &'static str,
    /// The steps of the trail that happen here.
    notes: Vec<String>,
    /// The nodes whose values it takes.
    sources: BTreeSet<usize>,
}

pub(super) fn draw(finding: &Finding) -> Option<String> {
    if finding.calls.len() < 2 {
        return None;
    }
    let nodes = nodes(finding);
    let height = nodes.len() * PITCH - (PITCH - NODE_HEIGHT) + 2;
    let shapes: String = nodes.iter().enumerate().map(|(row, node)| shapes(row, node)).collect();
    let label = format!(r#"role="img" aria-label="A chain of {} calls""#, finding.calls.len());
    Some(format!(r#"<svg class="chain" viewBox="0 -1 {WIDTH} {height}" {label}>{shapes}</svg>"#))
}

fn nodes(finding: &Finding) -> Vec<Node> {
    let hidden = if finding.calls.len() > MAX_NODES { finding.calls.len() - MAX_NODES + 1 } else { 0 };
    let mut nodes = Vec::new();
    if hidden > 0 {
        nodes.push(Node { heading: format!("{hidden} earlier calls"), ..Node::default() });
    }
    let first_row = nodes.len();
    let row_of = |call: usize| first_row + call - hidden;
    for (index, call) in finding.calls.iter().enumerate().skip(hidden) {
        let heading = format!("{}. {}", index + 1, call.tool);
        nodes.push(Node { heading, detail: abridged(&call.arguments).to_string(), ..Node::default() });
    }
    for step in finding.trail.iter().filter_map(|sentence| trail::read(sentence, &finding.calls, hidden)) {
        let node = &mut nodes[row_of(step.call)];
        node.notes.push(step.note);
        node.sources.extend(step.sources.into_iter().map(row_of));
        if step.is_entry {
            node.class = "entry";
        }
    }
    if let Some(effect) = finding.effects.first() {
        let heading = "Seen".to_owned();
        nodes.push(Node { heading, detail: effect.clone(), class: "effect", ..Node::default() });
    }
    nodes
}

fn shapes(row: usize, node: &Node) -> String {
    let (top, centre, inset) = (row * PITCH, LEFT + NODE_WIDTH / 2, LEFT + 14);
    let middle = top + NODE_HEIGHT / 2;
    let mut svg = format!(r#"<g class="node {}">"#, node.class);
    svg += &format!(r#"<rect x="{LEFT}" y="{top}" width="{NODE_WIDTH}" height="{NODE_HEIGHT}" rx="8"/>"#);
    svg += &text("heading", inset, top + 21, &node.heading, NODE_CHARS - 6);
    svg += &text("detail", inset, top + 40, &node.detail, NODE_CHARS);
    let notes = &node.notes[..node.notes.len().min(MAX_NOTES)];
    for (index, note) in notes.iter().enumerate() {
        let y = middle + 13 + index * 18 - notes.len() * 9;
        svg += &text("note", LEFT + NODE_WIDTH + 14, y, note, NOTE_CHARS);
    }
    svg += "</g>";
    if row > 0 {
        let gap = PITCH - NODE_HEIGHT;
        svg += &format!(r#"<path class="order" d="M{centre} {}v{}m-5 -6l5 6l5 -6"/>"#, top - gap, gap - 2);
    }
    for source in &node.sources {
        // Longer arcs swing wider, so that they do not hide shorter ones.
        let bend = LEFT.saturating_sub(26 + 20 * (row - source));
        let (from, to, tip) = (source * PITCH + NODE_HEIGHT / 2 + 9, middle - 5, LEFT - 2);
        svg += &format!(
            r#"<path class="flow" d="M{LEFT} {from}C{bend} {from} {bend} {to} {tip} {to}m-7 -5l7 5l-7 5"/>"#
        );
    }
    svg
}

fn text(class: &str, x: usize, y: usize, text: &str, max_chars: usize) -> String {
    let shown = escape(&shorten(&printable(text), max_chars));
    format!(r#"<text class="{class}" x="{x}" y="{y}">{shown}</text>"#)
}
