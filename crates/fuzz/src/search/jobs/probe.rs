//! Plans the payloads for each injection point, and brings forward those that a clue points to.

use std::collections::BTreeSet;

use toolcanary_contract::Role;
use toolcanary_contract::schema::Segment;
use toolcanary_sandbox::{EffectKind, NoteKind};
use toolcanary_text::pattern;
use tracing::debug;

use crate::checks::escape::landings;
use crate::checks::{self, GENERATORS};
use crate::generate::outside::is_outage;
use crate::generate::{Channel, Clue, Family, InjectionPoint, PLAIN, Priority, ToolSpec};
use crate::input::{Input, Probe, Rng};
use crate::observation::Run;
use crate::observation::sink::{Sink, sinks_of};
use crate::search::plan::{AFTER_MAIN, BEST_FEW, Plan, Task};

/// The injection points of one tool, and which payloads each has been given.
#[derive(Default)]
pub(in crate::search) struct ProbeJob {
    points: Vec<Point>,
    /// The channels that have had a family brought forward, each with that family's name.
    forwarded: BTreeSet<(Channel, &'static str)>,
}

/// An injection point in one of the tool's bases.
struct Point {
    base: usize,
    place: InjectionPoint,
    /// Whether it gets every payload. Another gets the leading ones, and more only on a clue.
    is_main: bool,
    /// The generators that were ever planned for it.
    planned: BTreeSet<usize>,
    /// What its plain marker has shown, and whether the call was no worse for it. `None` until it has been sent.
    clues: Vec<Clue>,
    takes_any_text: Option<bool>,
}

impl ProbeJob {
    /// For when the plan has been cleared.
    pub fn start_over(&mut self) {
        self.forwarded.clear();
    }

    /// Adds a base, and plans probes for its texts. In a main one, each text gets every payload, and those of the
    /// `suspected` families first.
    pub fn add_base(
        &mut self,
        spec: &ToolSpec,
        plan: &mut Plan,
        input: &Input,
        is_main: bool,
        suspected: &[&Family],
    ) {
        let base = plan.bases.all.len();
        plan.bases.all.push(input.as_base());
        let (priority, rank) = if is_main { (Priority::Aimed, 0) } else { (Priority::Thorough, AFTER_MAIN) };
        plan.add(priority, rank, Task::Walk { base });
        for (index, argument) in spec.schema.arguments().iter().enumerate().filter(|(_, it)| it.takes_text) {
            let is_given = argument.position.read(&input.call().arguments).is_some();
            if !(is_main || is_given || is_outage(&input.outside)) {
                continue;
            }
            let point = self.add_point(spec, plan, base, spec.injection_point(input, index), is_main);
            if !is_main {
                continue;
            }
            let asked_for = spec.contract.look_for.get(&argument.position.to_string()).into_iter().flatten();
            let asked_for = asked_for.filter_map(|id| checks::find(id)).flat_map(|it| it.aimed_families());
            self.bring_forward(plan, point, &asked_for.collect::<Vec<_>>(), Priority::Traced);
            self.bring_forward(plan, point, suspected, Priority::Traced);
            if argument.position.0.last() == Some(&Segment::Key) {
                self.follow_clues(plan, point, &[Clue::MapKey]);
            }
            if spec.takes_document(index) {
                self.follow_clues(plan, point, &[Clue::Document]);
            }
        }
    }

    /// Plans a plain marker in each header that the server reads, as a part of the first round.
    pub fn add_headers(&mut self, spec: &ToolSpec, plan: &mut Plan) {
        for (index, is_alone) in (0..spec.env.surface.headers.len()).flat_map(|it| [(it, true), (it, false)])
        {
            let point =
                self.add_point(spec, plan, plan.bases.main, spec.header_point(index, is_alone), false);
            survey_early(plan, point, if is_alone { Priority::Survey } else { Priority::FirstRound });
        }
    }

    /// Plans the payloads for one place of a base, and returns the index of that point.
    pub fn add_point(
        &mut self,
        spec: &ToolSpec,
        plan: &mut Plan,
        base: usize,
        place: InjectionPoint,
        is_main: bool,
    ) -> usize {
        let (point, role) = (self.points.len(), spec.role(place.channel));
        let mut new =
            Point { base, place, is_main, planned: BTreeSet::new(), clues: Vec::new(), takes_any_text: None };
        for (index, generator) in GENERATORS.iter().enumerate().filter(|(_, it)| !it.is_directed) {
            let family = generator.family;
            let priority = match (is_main, family.name == PLAIN.name, generator.rank < family.leading) {
                (true, true, _) => Priority::Survey,
                (true, ..) if family.roles.contains(&role) => Priority::Aimed,
                (true, _, true) | (false, true, _) => Priority::Leading,
                (true, _, false) | (false, _, true) => Priority::Thorough,
                (false, _, false) => continue,
            };
            let task = Task::Probe { point, generator: index };
            new.planned.insert(index);
            plan.add(priority, new.rank(generator.rank), task);
            if generator.rank == 0 && new.has_first_round(plan) {
                plan.first_round.insert(task);
            }
        }
        self.points.push(new);
        point
    }

    pub fn build(
        &self,
        spec: &ToolSpec,
        plan: &Plan,
        point: usize,
        generator: usize,
        rng: &mut Rng,
    ) -> Option<Input> {
        let Point { base, place, .. } = &self.points[point];
        spec.probed(&plan.bases.all[*base], place, &GENERATORS[generator], rng)
    }

    /// A point's base and place. It may be gone, if its base turned out to kill the server.
    pub fn point(&self, index: usize) -> Option<(usize, &InjectionPoint)> {
        self.points.get(index).map(|point| (point.base, &point.place))
    }

    pub fn is_main(&self, index: usize) -> bool {
        self.points.get(index).is_some_and(|point| point.is_main)
    }

    /// Whether any marker has been seen in the name of a file.
    pub fn reaches_files(&self) -> bool {
        self.points.iter().any(|point| point.place.landing.is_some())
    }

    /// Has the plain markers of the base that was added last sent as part of the first round.
    pub fn survey_last_base(&self, plan: &mut Plan) {
        let last = plan.bases.all.len().saturating_sub(1);
        for (point, _) in self.points.iter().enumerate().filter(|(_, it)| it.base == last) {
            survey_early(plan, point, Priority::FirstRound);
        }
    }

    /// The points of the main base whose probes from that generator can share a call.
    ///
    /// An optional argument may switch another off, so its plain marker goes alone. Other probes go alone where
    /// the argument reaches a sink, or where one that is refused would keep the others from being read.
    pub fn packable(&self, spec: &ToolSpec, plan: &Plan, generator: usize) -> Vec<usize> {
        let is_packable = |point: &Point| {
            let (Channel::Argument(index), true) = (point.place.channel, point.has_first_round(plan)) else {
                return false;
            };
            if GENERATORS[generator].family.name == PLAIN.name {
                let arguments = &plan.bases.all[point.base].call().arguments;
                return spec.schema.arguments()[index].position.read(arguments).is_some();
            }
            point.takes_any_text == Some(true) && !point.reaches_a_sink()
        };
        (0..self.points.len()).filter(|index| is_packable(&self.points[*index])).collect()
    }

    /// Takes in where a plain marker went, and brings the payloads for those sinks forward. Returns whether any
    /// of those sinks is new.
    pub fn learn(
        &mut self,
        spec: &ToolSpec,
        plan: &mut Plan,
        index: usize,
        run: &Run,
        probe: &Probe,
    ) -> bool {
        let Some(point) = self.points.get_mut(index) else { return false };
        let (marker, place) = (&probe.marker, &mut point.place);
        place.landing = landings(run, marker).next().or(place.landing.take());
        let sinks = sinks_of(run, &probe.text, marker);
        let mut clues = clues_in(run, marker, spec.role(place.channel), &sinks);
        place.sinks.extend(sinks.into_iter().filter(|it| !place.sinks.contains(it)).collect::<Vec<_>>());
        clues.retain(|clue| !point.clues.contains(clue));
        point.clues.extend(&clues);
        if !clues.is_empty() {
            debug!(tool = spec.name(), marker, ?clues, "the marker was seen, so those probes go first");
        }
        self.follow_clues(plan, index, &clues);
        clues.iter().any(|clue| clue.is_a_sink())
    }

    /// Takes in whether the plain marker at that point was accepted. One that was turned down before it reached
    /// a sink is tried inside the benign text.
    pub fn note_reception(&mut self, spec: &ToolSpec, plan: &mut Plan, index: usize, is_accepted: bool) {
        let Some(point) = self.points.get_mut(index) else { return };
        let is_first = point.takes_any_text.replace(is_accepted).is_none();
        if is_first
            && !is_accepted
            && !point.reaches_a_sink()
            && !matches!(spec.role(point.place.channel), Role::Base64 | Role::DataUrl | Role::Document)
            && let Some(framed) = point.place.framed()
        {
            let base = point.base;
            let task = Task::plain(self.add_point(spec, plan, base, framed, false));
            plan.remove(Priority::Leading, AFTER_MAIN, task);
            plan.add(Priority::FirstRound, 0, task);
        }
    }

    pub fn follow_clues(&mut self, plan: &mut Plan, point: usize, clues: &[Clue]) {
        for priority in [Priority::Traced, Priority::Aimed, Priority::Leading, Priority::Thorough] {
            let is_meant =
                |family: &&Family| clues.iter().any(|clue| family.clues.contains(&(*clue, priority)));
            let families: Vec<_> = checks::families().filter(is_meant).collect();
            self.bring_forward(plan, point, &families, priority);
        }
    }

    /// Plans the payloads of these families for the point, no later than `priority`, unless they have been sent.
    fn bring_forward(&mut self, plan: &mut Plan, index: usize, families: &[&Family], priority: Priority) {
        let point = &mut self.points[index];
        let channel = point.place.channel.argument().map_or(point.place.channel, Channel::Argument);
        for (generator, payload) in GENERATORS.iter().enumerate() {
            if families.iter().all(|family| family.name != payload.family.name)
                || payload.is_directed && point.place.sinks.is_empty()
            {
                continue;
            }
            // Another call of the same kind has had them all, so the best few will do for now.
            let is_repeat = !point.is_main && self.forwarded.contains(&(channel, payload.family.name));
            // Where probes are built for the sink, the blind ones are only for what those cannot foresee.
            let has_directed = !payload.family.directed.is_empty()
                && point.place.sinks.iter().any(|it| !it.is_in_a_request());
            let is_spare = has_directed && !payload.is_directed && payload.rank > 0;
            let priority = if is_spare { priority.max(Priority::Aimed) } else { priority };
            let priority = match (is_repeat, payload.rank) {
                (false, _) => priority,
                (true, 0..BEST_FEW) => priority.max(Priority::Leading),
                (true, _) => Priority::Thorough,
            };
            let (task, rank) = (Task::Probe { point: index, generator }, point.rank(payload.rank));
            let waiting = [Priority::FirstRound, Priority::Aimed, Priority::Leading, Priority::Thorough];
            let was_waiting =
                waiting.into_iter().any(|later| later > priority && plan.remove(later, rank, task));
            if point.planned.insert(generator) || was_waiting {
                plan.add(priority, rank, task);
                if priority == Priority::Traced && point.has_first_round(plan) {
                    plan.first_round.insert(task);
                }
            }
        }
        self.forwarded.extend(families.iter().map(|family| (channel, family.name)));
    }

    /// Drops the tasks that could only find again what this family, or with none an edge value, has found there.
    pub fn drop_tasks(&self, plan: &mut Plan, argument: Option<usize>, family: Option<&str>) {
        plan.retain(|task| match *task {
            Task::Probe { point, generator } => {
                let channel = self.points[point].place.channel;
                channel.argument() != argument
                    || matches!(channel, Channel::Header { .. })
                    || Some(GENERATORS[generator].family.name) != family
            }
            Task::Edge { argument: own, .. } => Some(own) != argument || family.is_some(),
            _ => true,
        });
    }
}

impl Point {
    fn rank(&self, in_family: usize) -> usize {
        in_family + if self.is_main { 0 } else { AFTER_MAIN }
    }

    fn reaches_a_sink(&self) -> bool {
        self.clues.iter().any(|clue| clue.is_a_sink())
    }

    /// Whether it is an argument of the tool's own benign call.
    fn has_first_round(&self, plan: &Plan) -> bool {
        self.is_main && self.base == plan.bases.main
    }
}

/// Has the plain marker of a point that is not a main one sent sooner.
pub(super) fn survey_early(plan: &mut Plan, point: usize, priority: Priority) {
    if plan.remove(Priority::Leading, AFTER_MAIN, Task::plain(point)) {
        plan.add(priority, AFTER_MAIN, Task::plain(point));
    }
}

/// Where the plain marker of an argument with this role turned up.
fn clues_in(run: &Run, marker: &str, role: Role, sinks: &[Sink]) -> Vec<Clue> {
    let mut clues = Vec::new();
    for sink in sinks {
        match sink {
            Sink::Code { .. } => clues.push(Clue::Evaluated),
            Sink::Host { .. } => clues.push(Clue::Address),
            _ => {}
        }
    }
    for effect in run.kinds().filter(|kind| kind.mentions(marker)) {
        let clue = match effect {
            EffectKind::File(_) => Clue::FileName,
            EffectKind::Program { .. } => Clue::CommandLine,
            EffectKind::Lookup { .. } | EffectKind::Request(_) => match role {
                Role::Url | Role::Host => Clue::Address,
                _ => Clue::Request,
            },
            EffectKind::Note(note) => match note.kind {
                NoteKind::Sql => Clue::SqlStatement,
                NoteKind::Query => Clue::Request,
                NoteKind::Eval => Clue::Evaluated,
                NoteKind::Deserialize => Clue::Deserialized,
                _ => continue,
            },
            _ => continue,
        };
        if !clues.contains(&clue) {
            clues.push(clue);
        }
    }
    if pattern!(r"cnry\w+'? is not defined").is_match(run.opening()) {
        clues.push(Clue::UndefinedName);
    }
    let is_stored = run.written.iter().any(|file| String::from_utf8_lossy(&file.content).contains(marker));
    if is_stored || run.log.contains(marker) || run.succeeded() && run.opening().contains(marker) {
        clues.push(Clue::Shown);
    }
    clues
}
