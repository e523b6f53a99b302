//! Running an aggregation. A pipeline can stop after any row and go on later, which makes a cursor.
//!
//! In a cluster, each shard runs the steps up to the first that needs all rows, and as much of that one
//! as it can. The node that was asked runs the rest on what they give.

use std::cmp::Ordering;
use std::sync::Arc;
use std::{mem, vec};

use super::grouping::Groups;
use super::source::{Loader, Matches};
use super::{Aggregate, Load, Row, Step};
use crate::best::Best;
use crate::bytes::{Reader, Writer};
use crate::error::{Error, Result};
use crate::expression::Value;
use crate::host::{Host, Run};
use crate::index::Snapshot;
use crate::limits::held::Held;
use crate::matching::{Plan, Statistics};
use crate::schema::Schema;
use crate::words::Name;

enum Source {
    Matches(Box<Matches>),
    /// What the shards have given.
    Shares(vec::IntoIter<Row>),
}

/// How much of its step a stage does.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Whole,
    /// A shard's part.
    Share,
    /// Making one of the shards' parts.
    Merge,
}

struct Stage {
    /// An index into the request's steps. Past their end, it only checks that a key still matches.
    step: usize,
    role: Role,
    /// How many rows have come to a LIMIT.
    seen: usize,
    /// What a step that needs all rows has made of them.
    ready: Option<vec::IntoIter<Row>>,
}

struct State {
    source: Source,
    stages: Vec<Stage>,
    /// How many rows there are before any LIMIT, as far as that is known yet.
    total: u64,
    is_cut_short: bool,
}

pub struct Pipeline {
    request: Arc<Aggregate>,
    schema: Arc<Schema>,
    state: State,
    /// How many more rows it may give.
    allowance: usize,
}

pub struct Page {
    pub total: u64,
    pub rows: Vec<Vec<(Name, Value)>>,
    pub is_last: bool,
    /// A pattern fits more terms than were taken.
    pub is_cut_short: bool,
}

fn stage(step: usize, role: Role) -> Stage {
    Stage { step, role, seen: 0, ready: None }
}

impl Aggregate {
    /// The first step that needs the rows of all shards.
    fn meeting_point(&self) -> usize {
        let needs_all = |step: &Step| {
            matches!(step, Step::Fuse | Step::Group(_) | Step::Sort(..) | Step::Limit(..))
        };
        self.steps.iter().position(needs_all).unwrap_or(self.steps.len())
    }
}

impl Pipeline {
    fn with(request: &Arc<Aggregate>, schema: &Arc<Schema>, state: State) -> Self {
        let allowance = request.query.options.settings.max_aggregate_results;
        Self { request: Arc::clone(request), schema: Arc::clone(schema), state, allowance }
    }

    /// For a server that has the whole index.
    pub fn new(
        request: &Arc<Aggregate>,
        schema: &Arc<Schema>,
        snapshot: Arc<Snapshot>,
        host: &mut dyn Host,
    ) -> Result<Self> {
        let mut plan = Plan::new(&request.query, schema, snapshot, &mut Run::new(host))?;
        // The plan has its distances by now, and an idle cursor must not keep old graphs in memory.
        if request.cursor.is_some() && !plan.snapshot.vectors.is_empty() {
            Arc::make_mut(&mut plan.snapshot).vectors.clear();
        }
        // A cursor's later pages must not name keys that have gone since.
        let count = request.steps.len() + usize::from(request.cursor.is_some());
        let stages = (0..count).map(|step| stage(step, Role::Whole)).collect();
        let is_cut_short = plan.is_cut_short;
        let source = Source::Matches(Matches::new(plan).into());
        Ok(Self::with(request, schema, State { source, stages, total: 0, is_cut_short }))
    }

    /// Turns a new pipeline into one shard's part, runs that, and gives what [`Self::merge`] takes.
    pub fn share(
        mut self,
        statistics: Option<&Statistics>,
        host: &mut dyn Host,
    ) -> Result<Vec<u8>> {
        let (steps, meeting) = (&self.request.steps, self.request.meeting_point());
        if let (Source::Matches(matches), Some(statistics)) = (&mut self.state.source, statistics) {
            matches.plan.score_by(statistics);
        }
        // Only this shard can read its keys, so it also does the LOADs that come later.
        self.state.stages.retain(|it| match steps.get(it.step) {
            Some(step) => it.step <= meeting || matches!(step, Step::Load(_)),
            None => false,
        });
        if let Some(stage) = self.state.stages.get_mut(meeting) {
            stage.role = Role::Share;
        }
        let mut rows = Vec::new();
        self.take_rows(usize::MAX, host, |row| rows.push(row))?;
        let mut out = Writer::default();
        out.integer(self.state.total);
        out.integer(self.state.is_cut_short.into());
        out.list(&rows, |out, row| {
            out.list(&row.values, |out, value| value.write(out));
            Value::write_named(&row.extras, out);
        });
        Ok(out.0)
    }

    /// For the node that was asked.
    pub fn merge<'a>(
        request: &Arc<Aggregate>,
        schema: &Arc<Schema>,
        shares: impl IntoIterator<Item = &'a [u8]>,
    ) -> Result<Self> {
        let (mut rows, mut total, mut is_cut_short) = (Vec::new(), 0_u64, false);
        let meeting = request.meeting_point();
        let is_grouped = matches!(request.steps.get(meeting), Some(Step::Group(_)));
        let read_row = |input: &mut Reader| {
            let values: Vec<Value> = input.list(Value::read)?;
            let extras = Value::read_named(input)?;
            (is_grouped || values.len() == request.width).then_some(Row {
                values,
                extras,
                origin: None,
            })
        };
        for share in shares {
            let input = &mut Reader(share);
            let read = (|| {
                Some((input.integer()?, input.integer()?, input.list::<_, Vec<_>>(read_row)?))
            })();
            let (own_total, cut, own_rows) =
                read.ok_or(Error::plain("ERR a shard's rows are damaged"))?;
            total = total.saturating_add(own_total);
            is_cut_short |= cut != 0;
            rows.extend(own_rows);
        }
        let total = request.query.knn().map_or(total, |(_, count)| total.min(count as u64));
        let role_of = |step| if step == meeting { Role::Merge } else { Role::Whole };
        let stages =
            (meeting..request.steps.len()).map(|step| stage(step, role_of(step))).collect();
        let source = Source::Shares(rows.into_iter());
        Ok(Self::with(request, schema, State { source, stages, total, is_cut_short }))
    }

    /// Says whether the rows have run out.
    fn take_rows(
        &mut self,
        most: usize,
        host: &mut dyn Host,
        mut take: impl FnMut(Row),
    ) -> Result<bool> {
        let (request, schema, nothing) = (&*self.request, &*self.schema, Load::default());
        let loader_of = |stage: &Stage| match request.steps.get(stage.step) {
            Some(Step::Load(load)) => Some(Loader::new(load, request, schema)),
            Some(_) => None,
            None => Some(Loader::new(&nothing, request, schema)),
        };
        let loaders = self.state.stages.iter().map(loader_of).collect();
        let last = self.state.stages.len();
        let mut puller =
            Puller { request, schema, loaders, state: &mut self.state, run: Run::new(host) };
        let mut held = Held::default();
        for _ in 0..most {
            let mut row = Row::default();
            if !puller.pull(last, &mut row)? {
                return Ok(true);
            }
            held.add(row.bytes())?;
            take(row);
        }
        Ok(false)
    }

    /// The next rows. After an error, the pipeline is of no more use.
    pub fn next_page(&mut self, most: usize, host: &mut dyn Host) -> Result<Page> {
        let (request, mut rows) = (Arc::clone(&self.request), Vec::new());
        let has_run_out = self.take_rows(most.min(self.allowance), host, |row| {
            let Row { values, mut extras, .. } = row;
            let named =
                request.names.iter().zip(values).filter_map(|(name, it)| Some((name.clone()?, it)));
            let is_shown = |(name, value): &(Name, Value)| {
                !matches!(value, Value::Missing) && !extras.iter().any(|(other, _)| other == name)
            };
            let mut shown: Vec<_> = named.filter(is_shown).collect();
            shown.append(&mut extras);
            rows.push(shown);
        })?;
        self.allowance -= rows.len();
        let State { total, is_cut_short, .. } = self.state;
        Ok(Page { total, rows, is_last: has_run_out || self.allowance == 0, is_cut_short })
    }

    /// About the memory of the rows that it holds.
    pub fn bytes(&self) -> usize {
        let shares = if let Source::Shares(rows) = &self.state.source { Some(rows) } else { None };
        let lists = self.state.stages.iter().filter_map(|stage| stage.ready.as_ref()).chain(shares);
        let bytes =
            |rows: &vec::IntoIter<Row>| rows.len() * rows.as_slice().first().map_or(0, Row::bytes);
        size_of::<Self>() + lists.map(bytes).sum::<usize>()
    }

    /// The state of the index that it reads, and so keeps in memory.
    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        match &self.state.source {
            Source::Matches(matches) => Some(Arc::clone(&matches.plan.snapshot)),
            Source::Shares(_) => None,
        }
    }
}

struct Puller<'a> {
    request: &'a Aggregate,
    schema: &'a Schema,
    /// For each stage that reads keys.
    loaders: Vec<Option<Loader<'a>>>,
    state: &'a mut State,
    run: Run<'a>,
}

impl Puller<'_> {
    /// Fills in the next row that has passed so many stages, and says whether there is one.
    fn pull(&mut self, stages: usize, row: &mut Row) -> Result<bool> {
        let (request, state) = (self.request, &mut *self.state);
        let Some(own) = stages.checked_sub(1) else {
            return match &mut state.source {
                Source::Matches(it) => {
                    it.next(row, (request, self.schema), &mut state.total, &mut self.run)
                }
                Source::Shares(rows) => Ok(rows.next().map(|next| *row = next).is_some()),
            };
        };
        match request.steps.get(state.stages[own].step) {
            Some(&Step::Limit(offset, count)) => self.pull_within(own, offset, count, row),
            Some(step @ (Step::Fuse | Step::Group(_) | Step::Sort(..))) => {
                if state.stages[own].ready.is_none() {
                    self.state.stages[own].ready = Some(self.gather(own, step)?.into_iter());
                }
                self.run.spend(20)?;
                let next = self.state.stages[own].ready.as_mut().and_then(Iterator::next);
                Ok(next.map(|next| *row = next).is_some())
            }
            step => {
                while self.pull(own, row)? {
                    if self.passes(own, step, row)? {
                        return Ok(true);
                    }
                    self.state.total = self.state.total.saturating_sub(1);
                }
                Ok(false)
            }
        }
    }

    /// Does a step that takes one row at a time.
    fn passes(&mut self, own: usize, step: Option<&Step>, row: &mut Row) -> Result<bool> {
        if let Some(Step::Apply(expression, ..) | Step::Filter(expression)) = step {
            // Each APPLY may add a large value to the row.
            let bytes = row.bytes();
            Held::default().add(bytes)?;
            // Its functions take time by the length of the strings.
            self.run.spend(expression.size * (20 + bytes / 16))?;
        }
        match (step, &self.loaders[own], &self.state.source) {
            (Some(Step::Filter(expression)), ..) => Ok(expression.evaluate(&row.values)?.is_true()),
            (Some(Step::Apply(expression, place, name)), ..) => {
                let value = expression.evaluate(&row.values)?;
                row.values.resize(row.values.len().max(place + 1), Value::Missing);
                row.values[*place] = value;
                row.extras.retain(|(other, _)| other != name);
                Ok(true)
            }
            (_, Some(loader), Source::Matches(it)) => loader.fill(row, it, &mut self.run),
            _ => Ok(true),
        }
    }

    fn pull_within(
        &mut self,
        own: usize,
        offset: usize,
        count: usize,
        row: &mut Row,
    ) -> Result<bool> {
        let skipped = if self.state.stages[own].role == Role::Share { 0 } else { offset };
        // `LIMIT 0 0` asks for the total.
        while (count == 0 || self.state.stages[own].seen < offset + count) && self.pull(own, row)? {
            self.state.stages[own].seen += 1;
            if count > 0 && self.state.stages[own].seen > skipped {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Does a step that needs all rows.
    fn gather(&mut self, own: usize, step: &Step) -> Result<Vec<Row>> {
        let (role, mut row) = (self.state.stages[own].role, Row::default());
        match step {
            Step::Fuse => {
                let (mut rows, mut held) = (Vec::new(), Held::default());
                while self.pull(own, &mut row)? {
                    held.add(row.bytes())?;
                    rows.push(mem::take(&mut row));
                }
                if let Some(fusion) = self.request.fusion.as_ref().filter(|_| role != Role::Share) {
                    self.run.spend(500 * rows.len())?;
                    rows = fusion.fuse(rows, self.request);
                }
                self.state.total = rows.len() as u64;
                Ok(rows)
            }
            Step::Group(grouping) => {
                let mut groups = Groups::new(grouping);
                while self.pull(own, &mut row)? {
                    match role {
                        Role::Merge => groups.add_share(mem::take(&mut row.values))?,
                        _ => groups.add_row(&row.values, &mut self.run)?,
                    }
                }
                let rows =
                    if role == Role::Share { groups.into_shares() } else { groups.into_results() };
                self.state.total = rows.len() as u64;
                Ok(rows)
            }
            Step::Sort(keys, most) => {
                let order = |a: &Row, b: &Row| {
                    let mut orders = keys
                        .iter()
                        .map(|&(at, falls)| a.values[at].sort_order(&b.values[at], falls));
                    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
                };
                let (mut best, mut held) = (Best::new(*most, order), Held::default());
                while self.pull(own, &mut row)? {
                    if best.last().is_none_or(|last| order(&row, last).is_lt()) {
                        let bytes = row.bytes();
                        self.run.spend(200)?;
                        best.offer(mem::take(&mut row));
                        held.add_among(bytes, best.items(), Row::bytes)?;
                    }
                }
                Ok(best.into_sorted())
            }
            _ => unreachable!("the other steps take one row at a time"),
        }
    }
}
