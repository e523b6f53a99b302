use std::collections::VecDeque;

use fastrand::Rng;

use super::*;
use crate::allocated;
use crate::framed::Frames;

type Model = VecDeque<Vec<u8>>;

const DEFAULT: ListLimit = ListLimit(-2);

fn filled(count: usize, element: &[u8], limit: ListLimit) -> List {
    let mut list = List::default();
    (0..count).for_each(|_| list.push(End::Back, element, limit));
    list
}

fn check(list: &List, model: &Model) {
    assert_eq!(list.len(), model.len());
    assert!(list.iter(End::Front).eq(model) && list.iter(End::Back).eq(model.iter().rev()));
    let blocks = (0..list.block_count()).map(|position| list.block(position).unwrap());
    assert!(blocks.clone().all(|b| b.count() > 0 && b.count() == Frames(b.bytes()).count()));
    let spine = match &list.0 {
        Form::Small(_) => 0,
        Form::Large(chain) => {
            assert!(!model.is_empty());
            allocated(size_of::<Chain>()) + allocated(chain.blocks().capacity() * 16)
        }
    };
    assert_eq!(list.heap_bytes(), spine + blocks.map(Block::heap_bytes).sum::<usize>());
}

fn random_element(rng: &mut Rng) -> Vec<u8> {
    let lengths: &[usize] = match rng.u8(..40) {
        0 => &[4000, 4078, 4079, 9000, 30_000, 65_518, 65_519, 70_000],
        1..10 => &[100, 254, 255, 256, 700],
        _ => &[0, 1, 1, 32],
    };
    vec![rng.u8(254..); *rng.choice(lengths).unwrap()]
}

fn step(rng: &mut Rng, list: &mut List, model: &mut Model, limit: ListLimit, growing: bool) {
    let end = if rng.bool() { End::Front } else { End::Back };
    let (element, index) = (random_element(rng), rng.usize(..=model.len()));
    match rng.u8(if growing { 0..16 } else { 7..21 }) {
        0..9 => {
            list.push(end, &element, limit);
            model.insert(if end == End::Front { 0 } else { model.len() }, element);
        }
        9..12 => {
            list.insert(index, &element, limit);
            model.insert(index, element);
        }
        12..14 => {
            assert_eq!(list.set(index, &element, limit), index < model.len());
            if let Some(slot) = model.get_mut(index) {
                *slot = element;
            }
        }
        14..18 => {
            let expected = if end == End::Front { model.pop_front() } else { model.pop_back() };
            assert_eq!(list.pop(end, limit, <[u8]>::to_vec), expected);
        }
        18..20 => {
            let most = rng.choice([0, 1, 2, 5, usize::MAX]).unwrap();
            let mut found = (0..model.len()).filter(|&index| model[index] == element);
            let mut doomed: Vec<_> =
                std::iter::from_fn(|| end.take(&mut found)).take(most).collect();
            assert_eq!(list.remove_matches(end, &element, most, limit), doomed.len());
            doomed.sort_unstable();
            doomed.into_iter().rev().for_each(|index| drop(model.remove(index)));
        }
        _ => {
            let range = rng.usize(..6)..(model.len() + 2).saturating_sub(rng.usize(..8));
            list.trim(range.clone(), limit);
            model.truncate(range.end);
            model.drain(..range.start.min(model.len()));
        }
    }
}

#[test]
fn behaves_like_a_deque_and_leaves_its_shared_copies_alone() {
    let limits = [0, 1, 4, 16, 128, -1, -2, -5, i32::MIN, i32::MAX].map(ListLimit);
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let mut limit = limits[seed as usize % limits.len()];
        let (mut list, mut model) = (List::default(), Model::new());
        let (mut copy, mut copy_model) = (List::default(), Model::new());
        for round in 0..800 {
            step(&mut rng, &mut list, &mut model, limit, round % 400 < 200);
            check(&list, &model);
            let index = rng.usize(..model.len() + 2);
            assert_eq!(list.get(index), model.get(index).map(Vec::as_slice));
            assert!(list.iter_from(index).eq(model.iter().skip(index)));
            match rng.u8(..100) {
                0..3 => {
                    check(&copy, &copy_model);
                    (copy, copy_model) = (list.share(), model.clone());
                }
                3..15 => step(&mut rng, &mut copy, &mut copy_model, limit, true),
                15 if seed >= 20 => limit = rng.choice(limits).unwrap(),
                _ => {}
            }
        }
    }
}

#[test]
fn fits_in_an_entry() {
    fn assert_shareable<T: Send + Sync + Default>() {}
    assert_shareable::<List>();
    assert_eq!((size_of::<List>(), align_of::<List>()), (16, 8));
}

#[test]
fn changes_form_where_redis_does() {
    for (limit, most, half) in [(DEFAULT, 240, 120), (ListLimit(4), 4, 2)] {
        let mut list = filled(most, &[0; 32], limit);
        assert_eq!(list.encoding(), "listpack");
        list.push(End::Back, &[0; 32], limit);
        list.trim(0..half + 1, limit);
        assert_eq!(list.encoding(), "quicklist");
        list.discard(End::Back, 1, limit);
        assert_eq!(list.encoding(), "listpack");
    }
    assert_eq!(filled(1, &[0; 9000], DEFAULT).encoding(), "quicklist");
}

#[test]
fn the_largest_block_holds_the_most_elements() {
    for end in [End::Front, End::Back] {
        let mut list = List::default();
        (0..70_000).for_each(|_| list.push(end, b"", ListLimit(-5)));
        assert_eq!((list.iter(end).count(), list.block_count()), (70_000, 3));
    }
}

#[test]
fn thinned_blocks_merge() {
    let mut list = List::default();
    for index in 0..1000 {
        list.push(End::Back, if index % 10 == 0 { b"keep" } else { b"drop" }, ListLimit(10));
    }
    assert_eq!(list.remove_matches(End::Front, b"drop", usize::MAX, ListLimit(10)), 900);
    assert_eq!(list.block_count(), 10);
}

#[test]
fn memory_follows_the_contents() {
    let mut list = filled(100_000, &[0; 32], DEFAULT);
    assert!(list.heap_bytes() < 100_000 * 35);
    list.trim(0..3, DEFAULT);
    assert_eq!(list.heap_bytes(), 112);
}

#[test]
fn a_short_queue_seldom_moves_its_elements() {
    for (head, tail) in [(End::Front, End::Back), (End::Back, End::Front)] {
        let mut list = filled(200, &[0; 32], DEFAULT);
        let mut moves = 0;
        for _ in 0..10_000 {
            list.discard(head, 1, DEFAULT);
            let before = list.peek(head).unwrap().as_ptr();
            list.push(tail, &[0; 32], DEFAULT);
            moves += usize::from(list.peek(head).unwrap().as_ptr() != before);
        }
        assert!(moves < 200, "{moves}");
    }
}
