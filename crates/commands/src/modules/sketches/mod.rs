//! The probabilistic types, with RedisBloom's commands.
//!
//! A command that makes a filter from the settings logs those, since a replica may have others.

mod bloom_add;
mod bloom_read;
mod chunks;
mod count_min;
mod cuckoo_add;
mod cuckoo_read;
mod t_digest;
mod top_k;

use engine::Module;
use engine::prelude::*;
use sketch::Limit;
use store::ModuleValue;

pub(super) static MODULE: Module = Module {
    name: "bf",
    categories: &[
        ("bloom", &[&bloom_add::FAMILY, &bloom_read::FAMILY, &chunks::BLOOM_FAMILY]),
        ("cuckoo", &[&cuckoo_add::FAMILY, &cuckoo_read::FAMILY, &chunks::CUCKOO_FAMILY]),
        ("cms", &[&count_min::FAMILY]),
        ("topk", &[&top_k::FAMILY]),
        ("tdigest", &[&t_digest::FAMILY]),
    ],
    value_types: &[
        &sketch::bloom::TYPE,
        &sketch::cuckoo::TYPE,
        &sketch::count_min::TYPE,
        &sketch::top_k::TYPE,
        &sketch::t_digest::TYPE,
    ],
};

const GROWS: u32 = WRITE | DENY_OOM;
const MAX_CAPACITY: i64 = 1 << 30;

const fn family(group: &'static str, commands: &'static [Command]) -> Family {
    Family { group, category: 0, commands }
}

fn limit(step: &Step) -> Limit {
    if step.source().is_replayed() { Limit::STORED } else { Limit::CLIENT }
}

fn not_found() -> Error {
    Error::message("not found")
}

fn existing_filter<'a, T: ModuleValue>(step: &'a mut Step, key: Key<'a>) -> Result<&'a T> {
    step.read(key)?.ok_or_else(not_found)
}

/// For EXISTS and MEXISTS, to which a key of another type is an empty filter.
fn reply_memberships<T: ModuleValue>(
    ctx: &mut Context,
    args: Args,
    contains: fn(&T, &[u8]) -> bool,
) -> Result {
    expect_work(args.len());
    let filter = ctx.step.find(args.key(1))?.and_then(|entry| entry.get::<T>());
    args[2..]
        .iter()
        .for_each(|item| ctx.reply.boolean(filter.is_some_and(|it| contains(it, item))));
    Ok(())
}

/// Stores a new sketch, and replies.
fn create(ctx: &mut Context, key: Key, value: impl ModuleValue, event: &'static str) -> Result {
    super::common::create(ctx.step, key, value)?;
    ctx.step.notify(key, Event::module(event));
    ctx.reply.ok();
    Ok(())
}

#[test]
fn each_sketch_survives_dump_and_restore() {
    use sketch::{Bloom, CountMin, Cuckoo, TDigest, TopK, bloom, cuckoo, top_k};

    use super::tests::check_round_trip;

    let (limit, sizing) = (Limit::CLIENT, bloom::Sizing::Current(Limit::CLIENT));
    let settings = bloom::Settings { capacity: 20, error_rate: 0.01, expansion: 2, scales: true };
    let mut bloom = Bloom::new(settings, sizing).unwrap();
    let settings = cuckoo::Settings { bucket_size: 3, max_iterations: 5, expansion: 2 };
    let mut cuckoo = Cuckoo::new(16, settings, limit).unwrap();
    let mut count_min = CountMin::new(10, 3, limit).unwrap();
    let settings = top_k::Settings { k: 3, width: 8, depth: 2, decay: 0.9 };
    let mut top_k = TopK::new(settings, limit).unwrap();
    let mut t_digest = TDigest::new(10);
    for number in 0..100_u32 {
        let item = &number.to_le_bytes();
        bloom.add(item, sizing).unwrap();
        cuckoo.add(item, limit).unwrap();
        count_min.add(item, number.into());
        top_k.add(item, number);
        t_digest.add(&[number.into()]).unwrap();
    }
    check_round_trip(bloom, 0x3016_e5a2_89be_f804);
    check_round_trip(cuckoo, 0x3016_e5a2_8982_1404);
    check_round_trip(count_min, 0x08c4_a4f9_360f_1000);
    check_round_trip(top_k, 0x4e8a_4af9_360f_1000);
    check_round_trip(t_digest, 0x4c32_12f9_360f_1000);
}
