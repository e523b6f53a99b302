//! Making and altering series.

use config::modules::Compaction;
use engine::prelude::*;
use rdb::Encoder;
use store::Entry;
use timeseries::{Aggregator, Buckets, Encoding, Labels, Rule, Series, Settings};

use super::options::{Changes, defaults, name_of};
use super::ties::{Locked, glance, glance_at_entry, lock_ties};
use super::{GROWS, edit_existing, error, family};
use crate::modules::common::{create, refuse_surplus};

pub(super) static FAMILY: Family = family(&[
    Command::new("ts.create", -2, GROWS, create_series).key(RW | INSERT).doc(
        "8.0.0",
        "key [RETENTION retention:integer] [ENCODING <COMPRESSED|UNCOMPRESSED>] \
         [CHUNK_SIZE size:integer] [DUPLICATE_POLICY <BLOCK|FIRST|LAST|MIN|MAX|SUM>] \
         [IGNORE (max-time-diff:integer max-value-diff:double)] [LABELS (label value)...]",
        "Creates an empty series.",
    ),
    Command::new("ts.alter", -2, GROWS, alter).key(RW | UPDATE).doc(
        "8.0.0",
        "key [RETENTION retention:integer] [CHUNK_SIZE size:integer] \
         [DUPLICATE_POLICY <BLOCK|FIRST|LAST|MIN|MAX|SUM>] \
         [IGNORE (max-time-diff:integer max-value-diff:double)] [LABELS (label value)...]",
        "Changes a series' settings, or replaces its labels.",
    ),
]);

/// Makes a series, and logs all its settings.
fn make(ctx: &mut Context, key: Key, settings: Settings, labels: &Labels) -> Result {
    create(ctx.step, key, Series::new(settings, labels.clone()))?;
    ctx.log.instead(|log| {
        let policy = settings.duplicate_policy.expect("it has taken the server's");
        log.word("TS.CREATE").word(key.name).word("RETENTION").number(settings.retention);
        log.word("ENCODING").word(name_of(settings.encoding));
        log.word("CHUNK_SIZE").number(settings.chunk_size);
        log.word("DUPLICATE_POLICY").word(policy.name());
        log.word("IGNORE").number(settings.ignored_time);
        log.word(format!("{:?}", settings.ignored_value));
        if !labels.is_empty() {
            log.word("LABELS").words(labels.iter().flat_map(<[_; 2]>::from));
        }
    });
    Ok(())
}

fn create_series(ctx: &mut Context, args: Args) -> Result {
    let (key, changes) = (args.key(1), Changes::parse(args.options(2), b"", ctx.step)?);
    if ctx.step.exists(key)? {
        return Err(error("key already exists"));
    }
    let labels = changes.new_labels().unwrap_or_default();
    make(ctx, key, changes.applied_to(defaults(ctx.config)), &labels)?;
    ctx.step.notify(key, Event::module("ts.create"));
    ctx.reply.ok();
    Ok(())
}

fn alter(ctx: &mut Context, args: Args) -> Result {
    let (key, changes) = (args.key(1), Changes::parse(args.options(2), b"", ctx.step)?);
    let own_encoding = glance(ctx.step, key).map(|series| series.settings().encoding);
    if changes.encoding.zip(own_encoding).is_some_and(|(asked, own)| asked != own) {
        refuse_surplus(ctx.step, error("the ENCODING of a series cannot be changed"))?;
    }
    let mut series = edit_existing(ctx.step, key)?;
    let settings = changes.applied_to(*series.settings());
    series.set_settings(settings);
    if let Some(labels) = changes.new_labels() {
        series.set_labels(labels, key, &ctx.engine.keyspace.module_indexes);
    }
    series.changed(Event::module("ts.alter"));
    ctx.reply.ok();
    Ok(())
}

/// The names that `ts-compaction-policy` gives a new series' targets, each with its rule. In a
/// cluster, only a key with a hash tag has them in its own slot, and so only that has any.
fn targets_by_policy(ctx: &Context, key: Key) -> Vec<(Vec<u8>, Compaction)> {
    let target = |&rule: &Compaction| {
        let mut suffix = format!("_{}_{}", rule.aggregator.to_uppercase(), rule.duration);
        if rule.alignment != 0 {
            suffix += &format!("_{}", rule.alignment);
        }
        ([key.name, suffix.as_bytes()].concat(), rule)
    };
    let is_near = |(name, _): &(Vec<u8>, _)| {
        !ctx.config.cluster_enabled || ctx.step.key(name).hash.slot() == key.hash.slot()
    };
    ctx.config.ts_compaction_policy.rules.iter().map(target).filter(is_near).collect()
}

fn lock_targets_by_policy(ctx: &mut Context, key: Key) -> Locked {
    let targets = targets_by_policy(ctx, key);
    targets.iter().try_for_each(|(name, _)| ctx.step.try_lock_key_to_write(ctx.step.key(name)))
}

/// For a command that adds to its key, and makes it if it is missing.
#[inline]
pub(super) fn lock_for_adding(ctx: &mut Context, args: Args) -> Locked {
    let key = args.key(1);
    lock_ties(ctx, key)?;
    if ctx.config.ts_compaction_policy.rules.is_empty() {
        return Ok(());
    }
    // The key may come due before the command runs, or an earlier one of a transaction may delete it.
    let stays = glance_at_entry(ctx.step, key).is_some_and(|entry| entry.deadline().is_none());
    if stays && !ctx.client.is_nested { Ok(()) } else { lock_targets_by_policy(ctx, key) }
}

/// Makes the series that a sample is being added to, with the rules of `ts-compaction-policy`.
pub(super) fn make_for_adding(ctx: &mut Context, key: Key, changes: &Changes) -> Result {
    // They are held, unless an earlier command of a transaction has changed the setting.
    lock_targets_by_policy(ctx, key)?;
    // As in Redis, such a series does not follow `ts-encoding`.
    let settings = Settings { encoding: Encoding::Compressed, ..defaults(ctx.config) };
    let labels = changes.new_labels().unwrap_or_default();
    make(ctx, key, changes.applied_to(settings), &labels)?;
    for (name, rule) in targets_by_policy(ctx, key) {
        let target = ctx.step.key(&name);
        if !ctx.step.exists(target)? {
            make_target(ctx, key, target, rule, &labels)?;
        }
    }
    Ok(())
}

fn make_target(
    ctx: &mut Context,
    key: Key,
    target: Key,
    rule: Compaction,
    labels: &Labels,
) -> Result {
    let Compaction { aggregator, duration, retention, alignment } = rule;
    let (name, duration_text) = (aggregator.to_uppercase(), duration.to_string());
    let own = [("aggregation", &name), ("time_bucket", &duration_text)];
    let labels = labels.iter().chain(own.map(|(name, value)| (name.as_bytes(), value.as_bytes())));
    let settings = Settings {
        retention,
        duplicate_policy: None,
        ignored_time: 0,
        ignored_value: 0.0,
        ..defaults(ctx.config)
    };
    let mut series = Series::new(settings, labels.collect());
    // No other command makes a series that follows the server's duplicate policy.
    ctx.log.instead(|log| {
        let payload = Encoder::new(true).dump(&Entry::with_object(target, series.clone()));
        log.word("RESTORE").word(target.name).number(0).word(payload);
    });
    ctx.log.instead(|log| {
        log.word("TS.CREATERULE").word(key.name).word(target.name);
        log.word("AGGREGATION").word(aggregator).number(duration).number(alignment);
    });
    series.set_source(Some(key.name));
    create(ctx.step, target, series)?;
    ctx.step.notify(target, Event::module("ts.createrule:dest"));

    let aggregator = Aggregator::named(aggregator.as_bytes()).expect("the setting has checked it");
    let rule = Rule::new(target.name, aggregator, Buckets { duration, alignment });
    let mut source = edit_existing(ctx.step, key)?;
    source.change_rules(|rules| rules.push(rule));
    source.changed_quietly();
    Ok(())
}
