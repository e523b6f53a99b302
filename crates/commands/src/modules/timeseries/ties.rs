//! The ties between a series and the targets of its rules.
//!
//! Each end names the other, and **a tie holds only while both do**. So deleting, expiring or replacing
//! one end needs no lock on the other: its half of the tie is void, and goes at its next write. A command
//! that follows ties locks their other ends before it starts.

use std::sync::Arc;

use engine::prelude::*;
use smallvec::SmallVec;
use store::{Conflict, Entry};
use timeseries::{Effect, Sample, Series};

use super::edit_existing;

pub(super) type Locked = std::result::Result<(), Conflict>;
pub(super) type Name = Arc<[u8]>;

/// The series that a held key has in the selected database, even if it is due. This changes nothing.
#[inline]
pub(super) fn glance<'a>(step: &'a Step, key: Key) -> Option<&'a Series> {
    glance_at_entry(step, key)?.get()
}

#[inline]
pub(super) fn glance_at_entry<'a>(step: &'a Step, key: Key) -> Option<&'a Entry> {
    step.databases(key.hash.stripe())?.get(step.db(), key.hash)?.table().get(key)
}

/// Tries for the other ends of a held key's ties.
#[inline]
pub(super) fn lock_ties(ctx: &mut Context, key: Key) -> Locked {
    let has_none = |series: &Series| series.source().is_none() && series.rules().is_empty();
    if !Series::may_any_have_ties()
        || !ctx.client.is_nested && glance(ctx.step, key).is_none_or(has_none)
    {
        return Ok(());
    }
    lock_each_tie(ctx, key)
}

#[inline(never)]
fn lock_each_tie(ctx: &mut Context, key: Key) -> Locked {
    let mut names = SmallVec::<[Name; 4]>::new();
    if ctx.client.is_nested && !ctx.config.cluster_enabled {
        // A transaction locks before it runs, and may yet select another database or move the key.
        let partitions = ctx.step.databases(key.hash.stripe()).into_iter().flat_map(|it| it.iter());
        let all =
            partitions.filter_map(|(_, partition)| partition.table().get(key)?.get::<Series>());
        names.extend(all.flat_map(Series::ties).cloned());
    } else if let Some(series) = glance(ctx.step, key) {
        names.extend(series.ties().cloned());
    }
    names.iter().try_for_each(|name| ctx.step.try_lock_key_to_write(ctx.step.key(name)))
}

/// For a command that follows the ties of each of its keys.
pub(super) fn lock_ties_of_keys(ctx: &mut Context, args: Args) -> Locked {
    args.declared_keys().try_for_each(|key| lock_ties(ctx, key))
}

fn series_at<'a>(step: &'a mut Step, name: &'a [u8]) -> Result<Option<&'a Series>> {
    let key = step.key(name);
    // This expires what is due, and counts as no use of the key.
    let exists = step.quiet_key_mut(key)?.exists();
    Ok(glance(step, key).filter(|_| exists))
}

/// The key whose rule writes to this one.
pub(super) fn source_of(step: &mut Step, key: Key) -> Result<Option<Name>> {
    let Some(name) = series_at(step, key.name)?.and_then(Series::source).cloned() else {
        return Ok(None);
    };
    let holds = series_at(step, &name)?.is_some_and(|source| source.rule_for(key.name).is_some());
    Ok(holds.then_some(name))
}

/// For each of a series' rules, whether it still has its target.
pub(super) fn holding_rules(step: &mut Step, key: Key) -> Result<SmallVec<[bool; 8]>> {
    let rules = series_at(step, key.name)?.map_or(&[][..], Series::rules);
    let targets: SmallVec<[Name; 4]> = rules.iter().map(|rule| Arc::clone(&rule.target)).collect();
    let mut holds = |name: &Name| {
        let source = series_at(step, name)?.and_then(Series::source);
        Ok(source.is_some_and(|source| **source == *key.name) && **name != *key.name)
    };
    targets.iter().map(&mut holds).collect()
}

/// Keeps the rules for which [`holding_rules`] has said so.
pub(super) fn keep_rules(series: &mut Series, holding: &[bool]) {
    if holding.contains(&false) {
        let mut holding = holding.iter();
        series.change_rules(|rules| rules.retain(|_| holding.next() == Some(&true)));
    }
}

/// What the open bucket of the rule that writes to this key comes to so far.
pub(super) fn latest(step: &mut Step, key: Key) -> Result<Option<Sample>> {
    let Some(name) = source_of(step, key)? else { return Ok(None) };
    Ok(series_at(step, &name)?.and_then(|source| source.rule_for(key.name)?.latest()))
}

/// Changes a series that may have rules, passes the effects on to their targets, and sends `event`.
/// `change` gives its outcome, and whether it has changed anything.
pub(super) fn change_with_targets<T>(
    step: &mut Step,
    key: Key,
    event: Event,
    change: impl FnOnce(&mut Series, &mut dyn FnMut(usize, Effect)) -> (T, bool),
) -> Result<T> {
    let holding = holding_rules(step, key)?;
    let mut series = edit_existing(step, key)?;
    let mut effects = SmallVec::<[_; 4]>::new();
    let (outcome, has_changed) =
        change(&mut series, &mut |rule, effect| effects.push((rule, effect)));
    if !has_changed {
        return Ok(outcome);
    }
    let effects = effects.into_iter().filter(|&(rule, _)| holding[rule]);
    let effects: SmallVec<[_; 4]> =
        effects.map(|(rule, effect)| (Arc::clone(&series.rules()[rule].target), effect)).collect();
    keep_rules(&mut series, &holding);
    series.changed_quietly();
    drop(series);
    for (name, effect) in &effects {
        let mut target = edit_existing(step, step.key(name))?;
        if target.apply(effect) {
            let is_removal = matches!(effect, Effect::Remove(_));
            target.changed(Event::module(if is_removal { "ts.del" } else { "ts.add:dest" }));
        }
    }
    // The source's event comes after its targets'.
    edit_existing(step, key)?.changed(event);
    Ok(outcome)
}

pub(crate) fn lock_for_rename(ctx: &mut Context, args: Args) -> Locked {
    lock_ties(ctx, args.key(1))
}

/// Has the other ends of a series' ties name `to`, as RENAME is about to move it there.
pub(crate) fn follow_rename(step: &mut Step, from: Key, to: Key) -> Result {
    if glance(step, from).is_none_or(|series| series.ties().next().is_none()) {
        return Ok(());
    }
    // A tie to the key that is being replaced ends with it, and a void one must not come to hold.
    let source = source_of(step, from)?.filter(|name| **name != *to.name);
    let holding = holding_rules(step, from)?;
    let mut series = edit_existing(step, from)?;
    keep_rules(&mut series, &holding);
    series.change_rules(|rules| rules.retain(|rule| *rule.target != *to.name));
    series.set_source(source.as_deref());
    series.changed_quietly();
    let targets: Vec<_> = series.rules().iter().map(|rule| Arc::clone(&rule.target)).collect();
    drop(series);

    for name in &targets {
        let mut target = edit_existing(step, step.key(name))?;
        target.set_source(Some(to.name));
        target.changed_quietly();
    }
    if let Some(name) = &source {
        let mut source = edit_existing(step, step.key(name))?;
        source.change_rules(|rules| {
            rules.retain(|rule| *rule.target != *to.name);
            for rule in rules.iter_mut().filter(|rule| *rule.target == *from.name) {
                rule.target = to.name.into();
            }
        });
        source.changed_quietly();
    }
    Ok(())
}
