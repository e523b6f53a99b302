use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use fastrand::Rng;

use super::*;

const ALL: RangeInclusive<StreamId> = StreamId::MIN..=StreamId::MAX;
const NAMES: [&[u8]; 3] = [b"", b"a", b"b"];

#[derive(Clone, Default)]
struct Model {
    entries: BTreeMap<StreamId, Vec<Vec<u8>>>,
    history: StreamHistory,
    groups: BTreeMap<&'static [u8], ModelGroup>,
}

#[derive(Clone, Default)]
struct ModelGroup {
    last_delivered: StreamId,
    /// In order of arrival.
    pending: Vec<ModelPending>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct ModelPending {
    id: StreamId,
    owner: Option<&'static [u8]>,
    time: u64,
    count: u64,
}

impl ModelGroup {
    fn remove_where(&mut self, doomed: impl Fn(&ModelPending) -> bool) -> usize {
        self.pending.extract_if(.., |pending| doomed(pending)).count()
    }

    fn put(&mut self, pending: ModelPending) {
        self.remove_where(|old| old.id == pending.id);
        self.pending.push(pending);
    }
}

impl Model {
    fn delete(&mut self, id: StreamId, references: References) -> Deletion {
        for group in self.groups.values_mut() {
            let refers = group.last_delivered < id || group.pending.iter().any(|p| p.id == id);
            match references {
                References::Respect if refers => return Deletion::Referenced,
                References::Delete => _ = group.remove_where(|pending| pending.id == id),
                _ => {}
            }
        }
        self.entries.remove(&id).map_or(Deletion::Missing, |_| Deletion::Deleted)
    }

    /// Removes no more than `most` entries, and says how many.
    fn trim(&mut self, trim: Trim, most: usize) -> usize {
        let mut removed = 0;
        for id in self.entries.keys().copied().collect::<Vec<_>>() {
            let excess = match trim.to {
                TrimTo::MaxLen(max) => self.entries.len() > max,
                TrimTo::MinId(min) => id < min,
            };
            if excess && removed < most && self.delete(id, trim.references) == Deletion::Deleted {
                removed += 1;
            }
        }
        removed
    }

    fn random_id(&self, rng: &mut Rng) -> StreamId {
        let id = rng.choice(self.entries.keys()).copied().unwrap_or(self.history.last_id);
        rng.choice([Some(id), Some(id), id.successor(), id.predecessor()]).flatten().unwrap_or(id)
    }
}

fn flatten(entry: StreamEntry<'_>) -> (StreamId, Vec<Vec<u8>>) {
    assert_eq!(entry.fields.len(), entry.fields.clone().count());
    (entry.id, entry.fields.flat_map(|(name, value)| [name.to_vec(), value.to_vec()]).collect())
}

fn check(stream: &Stream, model: &Model) {
    let entries = stream.entries();
    assert!(entries.iter().map(flatten).eq(model.entries.clone()));
    assert_eq!((stream.len(), entries.history()), (model.entries.len(), model.history));
    assert_eq!(entries.first_id(), model.entries.keys().next().copied().unwrap_or_default());
    assert!(stream.groups().map(|(name, _)| name).eq(model.groups.keys().copied()));
    for ((_, group), expected) in stream.groups().zip(model.groups.values()) {
        check_group(group, expected);
    }

    let blocks = &entries.blocks;
    let buffers: usize = blocks.between(StreamId::MIN, StreamId::MAX).map(|b| b.heap_bytes()).sum();
    assert_eq!(blocks.heap_bytes(), blocks.sealed.heap_bytes() + buffers);
    let groups: usize = stream.groups().map(|(name, group)| groups::footprint(name, group)).sum();
    assert_eq!(stream.0.groups.owned_bytes, groups);
}

fn check_group(group: &Group, model: &ModelGroup) {
    let mut expected = model.pending.clone();
    expected.sort_by_key(|pending| (pending.owner.is_some(), pending.time));
    for time in [0, 2, u64::MAX] {
        let idle = expected.iter().filter(|pending| pending.time <= time);
        assert!(group.delivered_by(time).eq(idle.map(|pending| pending.id)));
    }
    expected.sort_by_key(|pending| pending.id);
    let actual = group.pending_range(ALL).map(|(id, pending)| {
        let owner = pending.owner.map(|owner| group.consumer(owner).name());
        (id, owner, pending.delivered_at, pending.delivery_count)
    });
    assert!(actual.eq(expected.iter().map(|p| (p.id, p.owner, p.time, p.count))));
    assert_eq!(group.pending_count(), expected.len());
    assert_eq!(group.unowned_count(), expected.iter().filter(|p| p.owner.is_none()).count());
    for consumer in group.consumers() {
        let own = expected.iter().filter(|pending| pending.owner == Some(consumer.name()));
        assert!(consumer.pending_ids(ALL).eq(own.map(|pending| pending.id)));
    }
    assert_eq!(group.last_delivered, model.last_delivered);
    assert_eq!(
        group.consumers.owned_bytes,
        group.consumers().map(Consumer::heap_bytes).sum::<usize>()
    );
}

fn append(rng: &mut Rng, stream: &mut Stream, model: &mut Model, limits: StreamLimits) {
    let last = model.history.last_id;
    let id = match rng.u8(..10) {
        0 => StreamId::new(last.ms + rng.u64(1..1 << 40), rng.u64(..)),
        1..4 => stream.entries().next_id(last.ms + 1).unwrap(),
        _ => stream.entries().next_id(0).unwrap(),
    };
    let mut fields = Vec::new();
    for _ in 0..rng.choice([1, 1, 1, 2]).unwrap() {
        let len = if rng.u8(..60) == 0 { 9000 } else { rng.choice([0, 3, 3, 128, 250]).unwrap() };
        fields.extend([NAMES[rng.usize(..6).min(2)].to_vec(), vec![rng.u8(254..); len]]);
    }
    assert_eq!(stream.append(last, &fields, limits), Err(AppendError::IdTooSmall));
    assert_eq!(stream.append(id, &fields, limits), Ok(()));
    model.entries.insert(id, fields);
    model.history.last_id = id;
    model.history.entries_added += 1;
}

fn use_group(rng: &mut Rng, stream: &mut Stream, model: &mut Model) {
    let (name, consumer) = (NAMES[rng.usize(..2)], rng.choice(NAMES).unwrap());
    let (id, time, count) = (model.random_id(rng), rng.u64(..5), rng.u64(..3));
    if rng.u8(..60) == 0 {
        return assert_eq!(
            stream.remove_group(name).is_some(),
            model.groups.remove(name).is_some()
        );
    }
    assert_eq!(stream.create_group(name, StreamId::MIN, None), !model.groups.contains_key(name));
    let expected = model.groups.entry(name).or_default();
    stream.edit_group(name, |group, entries| match rng.u8(..20) {
        0..8 => {
            let (owner, _) = group.ensure_consumer(consumer, time);
            let unread = entries.range(group.last_delivered.successor().unwrap()..=StreamId::MAX);
            for id in unread.take(4).map(|entry| entry.id).chain([id]) {
                group.advance(id, entries);
                group.assign(id, owner, time, count);
                expected.last_delivered = expected.last_delivered.max(id);
                expected.put(ModelPending { id, owner: Some(consumer), time, count });
            }
        }
        8..11 => {
            group.release(id, count);
            expected.put(ModelPending { id, owner: None, time: 0, count });
        }
        11..19 => assert_eq!(group.acknowledge(id), expected.remove_where(|p| p.id == id) == 1),
        _ => assert_eq!(
            group.delete_consumer(consumer).unwrap_or(0),
            expected.remove_where(|pending| pending.owner == Some(consumer))
        ),
    });
}

fn step(rng: &mut Rng, stream: &mut Stream, model: &mut Model, limits: StreamLimits) {
    let id = model.random_id(rng);
    let references =
        rng.choice([References::Keep, References::Delete, References::Respect]).unwrap();
    match rng.u8(..40) {
        0..20 => append(rng, stream, model, limits),
        20..32 => use_group(rng, stream, model),
        32..39 => {
            let outcome = model.delete(id, references);
            assert_eq!(stream.delete(id, references), outcome);
            if outcome == Deletion::Deleted {
                model.history.max_deleted_id = model.history.max_deleted_id.max(id);
            }
        }
        _ => {
            let to = if rng.bool() { TrimTo::MaxLen(rng.usize(..60)) } else { TrimTo::MinId(id) };
            let limit = (rng.u8(..4) == 0).then(|| rng.usize(..20));
            let trim = Trim { to, approximate: rng.u8(..4) == 0, limit, references };
            let before: Vec<_> = model.entries.keys().copied().collect();
            let Trimmed { count: removed, last_id } = stream.trim(trim);
            assert_eq!(last_id, before.into_iter().rfind(|&id| stream.entries().get(id).is_none()));
            assert!(removed <= limit.unwrap_or(usize::MAX));
            let skips = references == References::Respect && matches!(to, TrimTo::MaxLen(_));
            let may_stop_short = trim.approximate || limit.is_some() || skips;
            assert_eq!(
                model.trim(trim, if may_stop_short { removed } else { usize::MAX }),
                removed
            );
        }
    }
}

#[test]
fn behaves_like_plain_maps_and_leaves_its_shared_copies_alone() {
    let limits = [(100, 4096), (1, 0), (3, 0), (0, 600), (0, 0), (10, 1)];
    for seed in 0..18 {
        let mut rng = Rng::with_seed(seed);
        let (entries, bytes) = limits[seed as usize % limits.len()];
        let limits = StreamLimits { entries, bytes };
        let (mut stream, mut model) = (Stream::default(), Model::default());
        let (mut copy, mut copy_model) = (Stream::default(), Model::default());
        for _ in 0..600 {
            step(&mut rng, &mut stream, &mut model, limits);
            check(&stream, &model);
            let (low, high) = (model.random_id(&mut rng), model.random_id(&mut rng));
            let within = model.entries.keys().copied().filter(|id| (low..=high).contains(id));
            let ids = || stream.entries().range(low..=high).map(|entry| entry.id);
            assert!(ids().eq(within.clone()) && ids().rev().eq(within.rev()));
            let found = stream.entries().get(low).map(|entry| flatten(entry).1);
            assert_eq!(found.as_ref(), model.entries.get(&low));
            match rng.u8(..30) {
                0 => {
                    check(&copy, &copy_model);
                    (copy, copy_model) = (stream.share(), model.clone());
                }
                1..5 => step(&mut rng, &mut copy, &mut copy_model, limits),
                _ => {}
            }
        }
    }
}

fn id(ms: u64) -> StreamId {
    StreamId::new(ms, 0)
}

/// The ids 1-0 to 10-0, three to a block.
fn ten_entries() -> Stream {
    let mut stream = Stream::default();
    for ms in 1..=10 {
        stream.append(id(ms), &["f", "v"], StreamLimits { entries: 3, bytes: 0 }).unwrap();
    }
    stream
}

#[test]
fn fits_in_an_entry() {
    fn assert_shareable<T: Send + Sync + Default>() {}
    assert_shareable::<Stream>();
    assert_eq!(size_of::<Stream>(), 8);
}

#[test]
fn approximate_trimming_drops_whole_blocks_within_the_limit() {
    let cases = [
        (TrimTo::MaxLen(5), None, 3),
        (TrimTo::MaxLen(4), None, 6),
        (TrimTo::MaxLen(0), Some(8), 6),
        (TrimTo::MaxLen(0), Some(2), 0),
        (TrimTo::MinId(id(6)), None, 3),
        (TrimTo::MinId(id(7)), None, 6),
    ];
    for (to, limit, removed) in cases {
        let trim = Trim { to, approximate: true, limit, references: References::Keep };
        assert_eq!(ten_entries().trim(trim).count, removed, "{trim:?}");
    }
}

#[test]
fn trimming_passes_over_referenced_entries_as_far_as_redis_does() {
    for (max, left) in [(0, &[2, 3, 7, 9, 10][..]), (8, &[2, 3, 4, 5, 6, 7, 8, 9, 10])] {
        let mut stream = ten_entries();
        stream.create_group(b"g", id(8), None);
        stream.edit_group(b"g", |group, _| [2, 3, 7].map(|ms| group.release(id(ms), 1)));
        let (to, references) = (TrimTo::MaxLen(max), References::Respect);
        stream.trim(Trim { to, approximate: false, limit: None, references });
        assert_eq!(stream.entries().iter().map(|entry| entry.id.ms).collect::<Vec<_>>(), left);
    }
}

#[test]
fn lag_is_unknown_until_the_group_has_passed_every_gap() {
    let mut stream = ten_entries();
    stream.create_group(b"g", StreamId::MIN, None);
    let read = |stream: &mut Stream, ids: RangeInclusive<u64>| {
        let progress = stream.edit_group(b"g", |group, entries| {
            entries
                .range(id(*ids.start())..=id(*ids.end()))
                .for_each(|e| group.advance(e.id, entries));
            (group.entries_read, group.lag(entries))
        });
        progress.unwrap()
    };
    assert_eq!(read(&mut stream, 0..=0), (None, Some(10)));
    assert_eq!(read(&mut stream, 1..=3), (Some(3), Some(7)));
    stream.delete(id(6), References::Keep);
    assert_eq!(read(&mut stream, 0..=0), (Some(3), None));
    assert_eq!(read(&mut stream, 4..=8), (None, None));
    assert_eq!(read(&mut stream, 9..=10), (Some(10), Some(0)));
}

#[test]
fn ids_run_out_and_never_go_back() {
    let mut stream = ten_entries();
    assert_eq!(stream.entries().next_id(5), Some(StreamId::new(10, 1)));
    assert_eq!(stream.entries().next_id_within(9), None);
    assert_eq!(stream.entries().next_id_within(11), Some(id(11)));
    assert!(!stream.set_history(StreamHistory { last_id: id(9), ..Default::default() }));
    stream.append(StreamId::MAX, &["f", "v"], StreamLimits::default()).unwrap();
    assert_eq!(stream.entries().next_id(0), None);
    assert_eq!(stream.entries().iter().next_back().unwrap().id, StreamId::MAX);
    assert_eq!(stream.delete(StreamId::MAX, References::Keep), Deletion::Deleted);
}

#[test]
fn an_entry_costs_little_more_than_its_values() {
    let mut stream = Stream::default();
    for n in 0..20_000 {
        let id = stream.entries().next_id(1_800_000_000_000 + n / 10).unwrap();
        stream.append(id, &[&b"temperature"[..], &[0; 32]], StreamLimits::default()).unwrap();
    }
    assert!(stream.heap_bytes() < 20_000 * 43, "{}", stream.heap_bytes());
}
