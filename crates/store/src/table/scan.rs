//! Walking a table in steps, while it changes in between.
//!
//! The walk goes through segments in order of position, and through each in order of tag. Neither
//! order depends on the table's size, so an item that stays in the table is visited at least once.

use super::{Item, MAX_DEPTH, Table};

/// How far a walk has come. Any number is a valid cursor; 0 is both the start and the end.
///
/// The low 16 bits are the next tag. Above them is the segment's prefix behind a marker bit,
/// which gives its depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub u64);

impl Cursor {
    /// A cursor from a table is below `1 << BITS`.
    pub const BITS: u32 = 16 + MAX_DEPTH as u32 + 1;

    pub fn is_done(self) -> bool {
        self.0 == 0
    }

    fn new(prefix: usize, depth: u8, tag: u16) -> Self {
        Self((1 << depth | prefix as u64) << 16 | u64::from(tag))
    }

    /// The position at which the segment starts, its depth, and the tag.
    fn parts(self) -> (u32, u8, u16) {
        let marked = (self.0 % (1 << Self::BITS)) >> 16;
        let depth = marked.checked_ilog2().unwrap_or(0);
        ((marked << (32 - depth)) as u32, depth as u8, self.0 as u16)
    }
}

impl<T: Item> Table<T> {
    /// Visits about one bucket's items, and returns where to go on.
    pub fn scan<'a>(&'a self, cursor: Cursor, visit: impl FnMut(&'a T)) -> Cursor {
        let (position, depth, tag) = cursor.parts();
        let Some(cell) = self.cell_at(position) else { return Cursor::default() };
        let segment = &self.cells[cell];
        // A merge brought in items whose earlier tags have not been visited.
        let tag = if segment.depth < depth { 0 } else { tag };
        let (cell, tag) = match segment.scan(tag, visit) {
            Some(tag) => (cell, tag),
            None => (cell + self.span(segment.depth), 0),
        };
        self.cells.get(cell).map_or_else(Cursor::default, |next| {
            Cursor::new(cell / self.span(next.depth), next.depth, tag)
        })
    }

    /// Visits at least `count` items, or all. They are neighbours, which costs fewer cache misses,
    /// and are unrelated all the same.
    pub fn sample<'a>(
        &'a self,
        count: usize,
        rng: &mut fastrand::Rng,
        mut visit: impl FnMut(&'a T),
    ) {
        if self.len <= count {
            return self.iter().for_each(visit);
        }
        let cell = rng.usize(..self.cells.len());
        let depth = self.cells[cell].depth;
        let mut cursor = Cursor::new(cell / self.span(depth), depth, rng.u16(..));
        let mut seen = 0;
        while seen < count {
            cursor = self.scan(cursor, |item| {
                seen += 1;
                visit(item);
            });
        }
    }
}
