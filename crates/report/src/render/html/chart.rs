//! The chart of coverage against time.

use crate::sections::CoveragePoint;

const LEFT: f64 = 56.0;
const RIGHT: f64 = 876.0;
const TOP: f64 = 34.0;
const BOTTOM: f64 = 204.0;

pub(super) fn draw(timeline: &[CoveragePoint]) -> Option<String> {
    let points: Vec<&CoveragePoint> =
        timeline.iter().filter(|it| it.seconds.is_finite() && it.seconds >= 0.0).collect();
    let seconds = points.iter().map(|point| point.seconds).fold(0.0, f64::max);
    let peak = points.iter().map(|point| point.coverage).max()?;
    let calls = points.iter().map(|point| point.calls).max()?;
    if seconds < 0.001 || peak == 0 {
        return None;
    }
    let (x_step, y_step) = (round_step(seconds / 8.0), round_step(peak as f64 / 5.0).max(1.0));
    let ceiling = (peak as f64 / y_step).ceil() * y_step;
    let x = |value: f64| LEFT + value / seconds * (RIGHT - LEFT);
    let y = |value: f64| BOTTOM - value / ceiling * (BOTTOM - TOP);

    let caption = format!("{peak} slots of the coverage map hit, after {calls} calls");
    let mut svg = format!(r#"<svg class="chart" viewBox="0 0 900 232" role="img" aria-label="{caption}">"#);
    svg += &format!(r#"<text x="{LEFT}" y="16">{caption}</text>"#);
    for value in ticks(y_step, ceiling) {
        let (label, y) = (LEFT - 8.0, y(value));
        svg += &format!(r#"<path class="grid" d="M{LEFT} {y:.1}H{RIGHT}"/>"#);
        svg += &format!(r#"<text x="{label}" y="{y:.1}" dy="4" text-anchor="end">{value}</text>"#);
    }
    let decimals = (-x_step.log10().floor()).max(0.0) as usize;
    for value in ticks(x_step, seconds) {
        let (x, y) = (x(value), BOTTOM + 20.0);
        svg += &format!(r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{value:.decimals$} s</text>"#);
    }
    let curve: String =
        points.iter().map(|it| format!("L{:.1} {:.1}", x(it.seconds), y(it.coverage as f64))).collect();
    svg += &format!(r#"<path class="area" d="M{LEFT} {BOTTOM}{curve}V{BOTTOM}Z"/>"#);
    Some(svg + &format!(r#"<path class="curve" d="M{LEFT} {BOTTOM}{curve}"/></svg>"#))
}

/// The next number up that is 1, 2 or 5 times a power of ten.
fn round_step(min_step: f64) -> f64 {
    let power = 10_f64.powf(min_step.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
    steps.into_iter().find(|step| *step >= min_step).unwrap_or(power * 10.0)
}

fn ticks(step: f64, last: f64) -> impl Iterator<Item = f64> {
    (0..=10).map(move |index| f64::from(index) * step).take_while(move |value| *value <= last)
}
