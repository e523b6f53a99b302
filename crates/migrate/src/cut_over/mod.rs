//! The end of a move: the source stops taking writes, and the target is shown to have them all.
//!
//! All that takes time by the size of the data is done before the writers are held.

mod write_stop;

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use analyzer::text::count;
pub use write_stop::MIN_REPLICAS;

use self::write_stop::WriteStop;
use crate::definitions::Primaries;
use crate::error::{Error, Result};
use crate::mover::{Comparison, Mover};
use crate::run::Crew;

/// How often the two sides may differ under the pause before it gives up.
const MAX_ATTEMPTS: u32 = 3;
/// What takes no longer than this may be done while the writers are held.
const BRIEF: Duration = Duration::from_millis(100);

pub fn run(crew: &mut Crew) -> Result<()> {
    let progress = crew.job.progress;
    for attempt in 1.. {
        catch_up(crew)?;
        let began = Instant::now();
        let mut outcome = crew.compare(Mover::compare_source_keys)?;
        let took = began.elapsed();
        if attempt > 1 {
            outcome = outcome.merge(crew.compare(Mover::compare_target_keys)?);
        }
        progress.say(format!("Compared every key in {:.1} s.", began.elapsed().as_secs_f64()));
        report_drift(crew, outcome);
        match stop_writes(crew, took < BRIEF)? {
            None => break,
            Some(difference) if attempt == MAX_ATTEMPTS => return Err(Error::Failed(difference)),
            Some(difference) => progress.say(format!("The source goes on, as {difference}.")),
        }
    }
    Ok(())
}

fn report_drift(crew: &Crew, outcome: Comparison) {
    if let Some(example) = outcome.example {
        let keys = count(outcome.drifted);
        crew.job
            .progress
            .say(format!("Keys that differed and were copied again: {keys} ({example})"));
    }
}

/// Returns once catching up takes only a moment, as it will take about as long under the pause.
fn catch_up(crew: &mut Crew) -> Result<()> {
    let job = crew.job;
    // A busy source or a distant target may never allow for less.
    let mut moment = BRIEF;
    loop {
        let began = Instant::now();
        crew.each(Mover::catch_up, || {
            job.progress
                .show(format!("Catching up, {:.1} s behind", began.elapsed().as_secs_f64()));
            Ok(())
        })?;
        if began.elapsed() <= moment {
            return Ok(());
        }
        moment = (moment + BRIEF / 4).min(job.options.max_pause / 4);
    }
}

/// Gives the reason if the sides differ, and then the source takes writes again.
fn stop_writes(crew: &mut Crew, compares_all: bool) -> Result<Option<String>> {
    let job = crew.job;
    let mut stop = WriteStop::prepare(job, &crew.movers)?;
    let (mut source, mut target) = (crew.open_source()?, Primaries::open(job.target)?);
    target.set_libraries(&source.libraries()?)?;
    if source.indexes()? != target.indexes()? {
        // A cluster of Russet's agrees on its indexes apart from its streams.
        return Err(Error::StartOver("the source's search indexes have changed".into()));
    }
    catch_up(crew)?;

    job.progress.say("Holding the source's writers.");
    stop.pause()?;
    let compare =
        if compares_all { Mover::compare_source_keys } else { Mover::compare_vector_sets };
    let drain = |mover: &mut _| Mover::catch_up(mover).and_then(|()| compare(mover));
    let outcomes = crew.each(drain, || stop.check_in_time())?;
    report_drift(crew, outcomes.into_iter().fold(Comparison::default(), Comparison::merge));
    let may_have_fewer = crew.has_seen_timed_members();
    let difference = stop.while_watching(|| {
        confirm_target(&mut target)?;
        count_difference(may_have_fewer, &mut source, &mut target)
    })?;
    if difference.is_some() {
        return Ok(difference);
    }

    // This is said first, in case the program is killed before it can say it.
    let undo = stop.how_to_undo();
    job.progress.say(format!("The source will now refuse writes. To undo that:\n{undo}"));
    stop.refuse_writes()?;
    wait_for_events(&mut source, &mut stop)?;
    // Little can have come since the last time: those events, or writes if somebody else has ended
    // the pause.
    crew.each(Mover::catch_up, || stop.check_in_time())?;
    let mut followed = crew.movers.iter().zip(&source.servers);
    if followed.any(|(mover, stopped)| mover.primary() != stopped.address) {
        return Err(Error::StartOver("the source has failed over during the cut-over".into()));
    }
    stop.while_watching(|| {
        target.set_libraries(&source.libraries()?)?;
        // Any earlier, the target would have recorded each event a second time.
        target.add_rules(&source.rules()?)
    })?;
    let held = stop.keep();
    job.progress.say(format!(
        "Cut over. Writers were held for {held} ms, and the source now answers them NOREPLICAS.\n\
         The target has every write. Point the clients at it."
    ));
    Ok(None)
}

/// Waits for the XNOTIFY entries that are on their way to streams on other shards of the source.
fn wait_for_events(source: &mut Primaries, stop: &mut WriteStop) -> Result<()> {
    if source.deployment.is_cluster() && source.deployment.is_russet() {
        for server in &mut source.servers {
            while server.info("")?.number("xnotify_outbox_entries") > 0 {
                // A pause would hold them up too.
                stop.end_pause();
                stop.check_in_time()?;
                thread::sleep(BRIEF / 50);
            }
        }
    }
    Ok(())
}

/// Makes sure that the target's primaries still have all that they have acknowledged.
fn confirm_target(target: &mut Primaries) -> Result<()> {
    for (shard, server) in target.deployment.shards.iter().zip(&mut target.servers) {
        let (info, address) = (server.info("server stats replication")?, &shard.primary);
        if info.text("run_id") != shard.info.text("run_id") || !info.is_primary() {
            return Err(Error::StartOver(format!("the target at {address} has failed over")));
        }
        if info.number("evicted_keys") > shard.info.number("evicted_keys") {
            return Err(Error::Failed(format!("the target at {address} has evicted keys")));
        }
        shard.confirm(server)?;
    }
    Ok(())
}

/// Compares how many keys each database has. Those with a deadline are left out, as each server
/// removes them in its own time. So it does with a collection whose last member has expired, and if
/// there may be such, the target `may_have_fewer`.
pub fn count_difference(
    may_have_fewer: bool,
    source: &mut Primaries,
    target: &mut Primaries,
) -> Result<Option<String>> {
    let mut counts = BTreeMap::<u32, [u64; 2]>::new();
    for (side, servers) in [&mut source.servers, &mut target.servers].into_iter().enumerate() {
        for server in servers {
            for (db, keys, with_deadline) in server.info("keyspace")?.databases() {
                counts.entry(db).or_default()[side] += keys.saturating_sub(with_deadline);
            }
        }
    }
    let differs = |&(_, [original, copy]): &(u32, [u64; 2])| {
        copy > original || copy < original && !may_have_fewer
    };
    Ok(counts.into_iter().find(differs).map(|(db, counts)| {
        let [original, copy] = counts.map(count);
        format!("database {db} has {original} keys without a deadline, and {copy} on the target")
    }))
}
