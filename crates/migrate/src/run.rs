//! The stages of a move, and starting them over.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use analyzer::live::{Address, Endpoint};
use indicatif::HumanBytes;

use crate::check::{self, Findings};
use crate::cut_over;
use crate::definitions::Primaries;
use crate::deployment::{Deployment, Shard};
use crate::error::{Error, Result};
use crate::job::{Goal, Job, Options, Requests, TICK};
use crate::mover::{Comparison, Mover};
use crate::progress::{Progress, keys};

const MAX_STARTS: u32 = 10;
/// How long it waits for both sides to have primaries, and for their slots to rest.
const MAX_UNREST: Duration = Duration::from_secs(600);
/// How often the lag is measured.
const FOLLOW_ROUND: Duration = Duration::from_millis(250);

/// Checks, copies and follows, and returns once it has reached the goal of `options`.
pub fn run(
    source: &Endpoint,
    target: &Endpoint,
    options: &Options,
    requests: &Requests,
) -> Result<()> {
    let progress = &Progress::new();
    let mut sides = (Deployment::discover(source)?, Deployment::discover(target)?);
    let mut has_written = false;
    for start in 1.. {
        let (source, target) = (&sides.0, &sides.1);
        progress.say(format!("Source: {source}\nTarget: {target}"));
        check_apart(source, target)?;
        let (is_given_up, keys_done) = Default::default();
        let job = Job { source, target, options, requests, progress, is_given_up, keys_done };
        let movers = (0..source.shards.len()).map(|index| Mover::new(&job, index)).collect();
        let mut crew = Crew { job: &job, movers, keys: 0 };
        let reason = match crew.go_through_stages(&mut has_written) {
            Err(Error::StartOver(reason)) if start < MAX_STARTS => reason,
            outcome => return outcome,
        };
        let last_primary = crew.movers[0].primary();
        drop(crew);
        progress.say(format!("Starting over, because {reason}."));
        // A snapshot is dear to the source, and what has disturbed this one may not be over.
        requests.rest(Duration::from_secs((1 << (start - 1)).min(60)))?;
        sides = rediscover(&job, &last_primary)?;
    }
    unreachable!("the last start returns")
}

fn check_apart(source: &Deployment, target: &Deployment) -> Result<()> {
    for shard in &source.shards {
        let id = shard.info.text("run_id");
        let is_same = |other: &Shard| {
            other.primary == shard.primary || !id.is_empty() && other.info.text("run_id") == id
        };
        if target.shards.iter().any(is_same) {
            return Err(Error::Failed("the source and the target are the same".into()));
        }
    }
    Ok(())
}

fn rediscover(job: &Job, last_primary: &Address) -> Result<(Deployment, Deployment)> {
    let began = Instant::now();
    loop {
        let found = job
            .source
            .rediscover(last_primary)
            .and_then(|source| Ok((source, job.target.rediscover(&job.target.shards[0].primary)?)));
        match found {
            Err(error) if began.elapsed() < MAX_UNREST => {
                job.progress.show(format!("Waiting: {error}"))
            }
            found => return found,
        }
        job.requests.rest(Duration::from_secs(1))?;
    }
}

/// The movers of all the source's shards.
pub struct Crew<'a> {
    pub job: &'a Job<'a>,
    pub movers: Vec<Mover<'a>>,
    /// How many keys the check has counted.
    keys: u64,
}

impl<'a> Crew<'a> {
    /// `has_written` says whether the target holds what an earlier start has written.
    fn go_through_stages(&mut self, has_written: &mut bool) -> Result<()> {
        let (job, began) = (self.job, Instant::now());
        let findings = self.check(*has_written)?;
        if job.options.only_checks {
            return Ok(());
        }
        let mut target = Primaries::open(job.target)?;
        if std::mem::replace(has_written, true) {
            target.clear()?;
        }
        target.define_indexes(&findings.index_commands)?;
        self.copy_functions()?;
        self.with_bar("Copying", Mover::copy)?;
        let (keys, seconds) = (keys(job.keys_done.load(Relaxed)), began.elapsed().as_secs_f64());
        job.progress.say(format!("Copied {keys} in {seconds:.1} s."));
        if job.options.by_scan {
            return self.finish_scan();
        }
        if job.options.goal == Goal::Follow {
            self.follow()?;
        }
        cut_over::run(self)
    }

    fn check(&mut self, has_written: bool) -> Result<Findings> {
        let (job, mut findings) = (self.job, Findings::default());
        let found = job.source.shards.iter().flat_map(|shard| shard.info.databases());
        self.keys = found.map(|(_, keys, _)| keys).sum();
        check::check_rights(&mut findings, job)?;
        self.with_bar("Checking", Mover::survey)?.into_iter().for_each(|it| findings.merge(it));
        self.keys = findings.keys;
        check::check_source(&mut findings, job)?;
        check::check_target(&mut findings, job.target)?;
        if !has_written {
            check::check_emptiness(&mut findings, job.target)?;
        }
        findings.report(job.progress).map(|()| findings)
    }

    /// Returns when the operator asks for a cut-over.
    fn follow(&mut self) -> Result<()> {
        let (job, pid) = (self.job, std::process::id());
        job.progress.say(format!("Following the source. To cut over: kill -USR1 {pid}"));
        let mut may_cut_over = true;
        loop {
            let lags = self.each(|mover| mover.follow_for(FOLLOW_ROUND), || Ok(()))?;
            job.progress.show(format!("Following, {} behind", HumanBytes(lags.iter().sum())));
            let has_new = |mover: &mut Mover| std::mem::take(&mut mover.has_new_functions);
            if self.movers.iter_mut().map(has_new).fold(false, |any, new| any | new) {
                self.copy_functions()?;
            }
            if may_cut_over && job.requests.is_asked_to_cut_over() {
                let Some(obstacle) =
                    check::forbidden_for_cut_over(&mut self.open_source()?.servers)?
                else {
                    return Ok(());
                };
                job.progress.say(obstacle);
                may_cut_over = false;
            }
        }
    }

    fn finish_scan(&mut self) -> Result<()> {
        let forth = self.compare(Mover::compare_source_keys)?;
        let (mut source, mut target) = (self.open_source()?, Primaries::open(self.job.target)?);
        let difference =
            cut_over::count_difference(self.has_seen_timed_members(), &mut source, &mut target)?;
        let example = forth.example.map(|key| format!("the key {key} has changed"));
        if let Some(difference) = example.or(difference) {
            return Err(Error::Failed(format!("the source was not idle: {difference}")));
        }
        target.add_rules(&source.rules()?)?;
        self.job
            .progress
            .say("Every key is verified. The source still takes writes, so keep it idle.");
        Ok(())
    }

    pub fn compare(&mut self, how: fn(&mut Mover<'a>) -> Result<Comparison>) -> Result<Comparison> {
        let outcomes = self.with_bar("Comparing", how)?;
        Ok(outcomes.into_iter().fold(Comparison::default(), Comparison::merge))
    }

    pub fn has_seen_timed_members(&self) -> bool {
        self.movers.iter().any(Mover::has_seen_timed_members)
    }

    /// The primaries that the movers follow now.
    pub fn open_source(&self) -> Result<Primaries<'a>> {
        let deployment = self.job.source;
        let servers = self.movers.iter().map(|mover| deployment.open(&mover.primary()));
        Ok(Primaries { deployment, servers: servers.collect::<Result<_>>()? })
    }

    fn copy_functions(&self) -> Result<()> {
        Primaries::open(self.job.target)?.set_libraries(&self.open_source()?.libraries()?)
    }

    fn with_bar<T: Send>(
        &mut self,
        doing: &'static str,
        work: impl Fn(&mut Mover<'a>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (job, expected) = (self.job, self.keys);
        job.keys_done.store(0, Relaxed);
        self.each(work, || {
            job.progress.show_keys(doing, job.keys_done.load(Relaxed), expected);
            Ok(())
        })
    }

    /// Has all movers do something at once, each on a thread, and calls `on_tick` while they do. The
    /// first failure stops the others, and they cannot go on afterwards.
    pub fn each<T: Send>(
        &mut self,
        work: impl Fn(&mut Mover<'a>) -> Result<T> + Sync,
        mut on_tick: impl FnMut() -> Result<()>,
    ) -> Result<Vec<T>> {
        let (sender, outcomes) = mpsc::channel();
        thread::scope(|scope| {
            for mover in &mut self.movers {
                let (sender, work) = (sender.clone(), &work);
                scope.spawn(move || _ = sender.send(work(mover)));
            }
            drop(sender);
            let mut answers = Vec::new();
            loop {
                let step = match outcomes.recv_timeout(TICK) {
                    Ok(outcome) => outcome.map(|answer| answers.push(answer)),
                    Err(RecvTimeoutError::Timeout) => on_tick(),
                    Err(RecvTimeoutError::Disconnected) => return Ok(answers),
                };
                step.inspect_err(|_| self.job.is_given_up.store(true, Relaxed))?;
            }
        })
    }
}
