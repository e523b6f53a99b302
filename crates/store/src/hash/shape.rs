//! The field names that many hashes have in common, kept once for the whole process.
//!
//! A shape is a list of names, in the order in which they came. Shapes form a tree, in which adding a
//! field leads from a shape to a child. A shape is made once hashes have often asked for it, and is
//! never freed. So using one writes nothing that cores share, and their number is bounded.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU32};

use parking_lot::Mutex;

use crate::key::KeyHash;
use crate::packed::same_bytes;

/// With the next two, this keeps all shapes together under 5 MB.
const MAX_SHAPES: usize = 4096;
const MAX_FIELDS: usize = 64;
const MAX_NAME: usize = 64;
/// Where more names than this follow the same ones, they are data, and not an object's fields.
const MAX_CHILDREN: usize = 8;
/// The first names are spread over so many lists. Those can take only half of all shapes.
const ROOTS: usize = MAX_SHAPES / 2 / MAX_CHILDREN;
/// How often a shape must be asked for before it is made.
pub(super) const LEAST_REQUESTS: u16 = 64;
const CANDIDATES: usize = 1024;

static SHAPES: [OnceLock<Node>; MAX_SHAPES] = [const { OnceLock::new() }; MAX_SHAPES];
static FIRSTS: [Children; ROOTS] = [const { Children::new() }; ROOTS];
/// How many shapes there are. It is held while one is made.
static COUNT: Mutex<u16> = Mutex::new(0);
/// Each has a fingerprint of a shape that is wanted in its upper half, and the requests in its lower.
static REQUESTS: [AtomicU32; CANDIDATES] = [const { AtomicU32::new(0) }; CANDIDATES];

/// An index of [`SHAPES`].
#[derive(Clone, Copy)]
pub(super) struct Shape(u16);

struct Node {
    names: Box<[&'static [u8]]>,
    children: Children,
}

/// Each is 0, or one more than a shape's index. They are filled from the front.
struct Children([AtomicU16; MAX_CHILDREN]);

impl Shape {
    /// The shape of a hash whose one field is `name`, if that is a common one.
    #[inline]
    pub(super) fn starting_with(name: &[u8]) -> Option<Self> {
        FIRSTS[usize::from(KeyHash::of(name).tag()) % ROOTS].find_or_request(None, name)
    }

    /// The shape with one more name, if that is a common one.
    #[inline]
    pub(super) fn followed_by(self, name: &[u8]) -> Option<Self> {
        self.node().children.find_or_request(Some(self), name)
    }

    #[inline]
    pub(super) fn names(self) -> &'static [&'static [u8]] {
        &self.node().names
    }

    #[inline]
    pub(super) fn position(self, name: &[u8]) -> Option<usize> {
        self.names().iter().position(|own| same_bytes(own, name))
    }

    #[inline]
    fn node(self) -> &'static Node {
        SHAPES[usize::from(self.0) % MAX_SHAPES].get().expect("a shape is made before it is named")
    }
}

impl Children {
    const fn new() -> Self {
        Self([const { AtomicU16::new(0) }; MAX_CHILDREN])
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = Shape> {
        self.0.iter().map_while(|child| child.load(Acquire).checked_sub(1).map(Shape))
    }

    #[inline]
    fn find(&self, name: &[u8]) -> Option<Shape> {
        self.iter().find(|child| child.names().last().is_some_and(|last| same_bytes(last, name)))
    }

    #[inline]
    fn find_or_request(&self, parent: Option<Shape>, name: &[u8]) -> Option<Shape> {
        self.find(name).or_else(|| self.request(parent, name))
    }

    #[inline(never)]
    fn request(&self, parent: Option<Shape>, name: &[u8]) -> Option<Shape> {
        let earlier = parent.map_or(&[][..], Shape::names);
        let may_grow = earlier.len() < MAX_FIELDS
            && name.len() <= MAX_NAME
            && self.iter().count() < MAX_CHILDREN
            && SHAPES[MAX_SHAPES - 1].get().is_none();
        if !may_grow || !count_request(parent, name) {
            return None;
        }
        let mut count = COUNT.lock();
        if let Some(made_meanwhile) = self.find(name) {
            return Some(made_meanwhile);
        }
        let (place, link) = (SHAPES.get(usize::from(*count))?, self.0.get(self.iter().count())?);
        let names = earlier.iter().copied().chain([&*Box::leak(Box::from(name))]).collect();
        place.get_or_init(|| Node { names, children: Children::new() });
        let shape = Shape(*count);
        *count += 1;
        link.store(*count, Release);
        Some(shape)
    }
}

/// Says whether a shape has now been asked for often enough. Each request for another that has the
/// same place takes one away, so names that seldom repeat never get there. A race may lose a count.
fn count_request(parent: Option<Shape>, name: &[u8]) -> bool {
    let hash = KeyHash::of(name);
    let salt = parent.map_or(0, |parent| usize::from(parent.0) + 1);
    let place = &REQUESTS[(hash.stripe() + salt) % CANDIDATES];
    let (own, old) = (hash.tag() ^ salt as u16, place.load(Relaxed));
    let (holder, requests) = match ((old >> 16) as u16, old as u16) {
        (holder, requests) if holder == own => (own, requests + 1),
        (holder, requests @ 2..) => (holder, requests - 1),
        _ => (own, 1),
    };
    let is_enough = requests >= LEAST_REQUESTS;
    place.store(if is_enough { 0 } else { u32::from(holder) << 16 | u32::from(requests) }, Relaxed);
    is_enough
}
