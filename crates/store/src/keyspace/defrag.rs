//! Emptying the allocator's sparsest pages, so that blocks of another size can have them.
//!
//! A page holds blocks of one size, and one survivor keeps all of it. Each pass over the keys
//! counts the blocks in every page, and moves those in the pages that the pass before picked.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;

use ahash::RandomState;

use super::partition::Partition;
use super::tally::Tally;
use crate::key::Key;
use crate::memory::footprint::Block;
use crate::table::{Cursor, Item};

/// About this many entries are visited in one step.
const STEP_ENTRIES: usize = 128;
/// A step takes up or gives back at most this many free blocks. There may be millions in a row.
const STEP_BALLAST: usize = 1024;

/// Free blocks of doomed pages, held so that nothing moves in.
type Ballast = Vec<Vec<u8>>;

/// A step has taken up all the ballast that it may.
struct Laden;

/// A size class, and the number of a page among those of its page size.
type Page = (u32, u32);

/// The size of mimalloc's pages for a class, as a power of two. Larger blocks have their own.
fn page_bits(size: usize) -> Option<u32> {
    match size {
        1..=0x2800 => Some(16),
        0x2801..=0x1_4000 => Some(19),
        0x1_4001..=0x8_0000 => Some(22),
        _ => None,
    }
}

impl Block {
    fn page(self) -> Option<Page> {
        Some((self.1 as u32, (self.0 >> page_bits(self.1)?) as u32))
    }
}

#[derive(Default)]
pub struct Defrag {
    blocks: HashMap<Page, u32, RandomState>,
    doomed: HashSet<Page, RandomState>,
    /// By the step that took it up.
    ballast: Vec<Ballast>,
    /// For the classes that have doomed pages: how many pages would count as progress.
    goals: BTreeMap<u32, usize>,
}

impl Defrag {
    /// Visits a few entries of a partition, and returns where to go on, unless they need another step.
    pub fn step(
        &mut self,
        partition: &mut Partition,
        mut cursor: Cursor,
        tally: &mut Tally,
    ) -> Option<Cursor> {
        let (mut found, mut moving) = (Vec::with_capacity(STEP_ENTRIES * 2), Vec::new());
        loop {
            cursor = partition.table.scan(cursor, |entry| {
                entry.prefetch();
                found.push(entry);
            });
            if cursor.is_done() || found.len() >= STEP_ENTRIES {
                break;
            }
        }
        // A value's size is in its own block.
        found.iter().filter_map(|entry| entry.object()).for_each(|value| value.prefetch());
        let mut staying = Vec::with_capacity(found.len());
        for entry in found {
            if entry.blocks().into_iter().flatten().any(|block| self.is_doomed(block)) {
                moving.extend(partition.table.find(Key::new(entry.key())));
            } else {
                staying.push(entry.blocks());
            }
        }
        let mut ballast = Ballast::new();
        let moved: Result<(), Laden> = moving.into_iter().try_for_each(|place| {
            let [own, value] = partition.table.at(place).blocks();
            let value_home = self.home_for(value, &mut ballast)?;
            // Freed at once, it leaves the allocator at a page that stays.
            let own_moves = self.home_for(own, &mut ballast)?.is_some();
            partition.relocate(place, own_moves, value_home, tally);
            staying.push(partition.table.at(place).blocks());
            Ok(())
        });
        if !ballast.is_empty() {
            self.ballast.push(ballast);
        }
        moved.ok()?;
        for page in staying.into_iter().flatten().flatten().filter_map(Block::page) {
            *self.blocks.entry(page).or_default() += 1;
        }
        Some(cursor)
    }

    fn is_doomed(&self, block: Block) -> bool {
        !self.doomed.is_empty() && block.page().is_some_and(|page| self.doomed.contains(&page))
    }

    /// Room in a page that stays, if a block is to move. A long string must take this very room:
    /// the allocator leaves a page of large blocks once it is full, though one is freed again.
    fn home_for(
        &self,
        block: Option<Block>,
        ballast: &mut Ballast,
    ) -> Result<Option<Vec<u8>>, Laden> {
        let Some(Block(_, size)) = block.filter(|&it| self.is_doomed(it)) else { return Ok(None) };
        while ballast.len() < STEP_BALLAST {
            let home = Vec::<u8>::with_capacity(size);
            if !self.is_doomed(Block(home.as_ptr().addr(), size)) {
                return Ok(Some(home));
            }
            ballast.push(home);
        }
        Err(Laden)
    }

    /// Gives back a little of what the pass has held, and says whether there was any left.
    pub fn shed_ballast(&mut self) -> bool {
        self.ballast.pop().is_some()
    }

    /// Ends a pass, and picks the pages for the next: in each class where that frees `least_gain`
    /// bytes, as many as the others have room for. Says whether there are any.
    pub fn finish_pass(&mut self, least_gain: usize) -> bool {
        let Self { blocks, goals, .. } = mem::take(self);
        let mut classes = BTreeMap::<u32, Vec<(usize, u32)>>::new();
        for ((size, page), count) in blocks {
            classes.entry(size).or_default().push((count as usize, page));
        }
        for (size, mut pages) in classes {
            // Blocks that are not ours to move may be what keeps these pages.
            if goals.get(&size).is_some_and(|&goal| pages.len() > goal) {
                continue;
            }
            let page_bytes = 1 << page_bits(size as usize).unwrap_or(0);
            let live: usize = pages.iter().map(|(count, _)| count).sum();
            // A page's header takes some room, and a little more is left for chance.
            let needed = (live + live / 32).div_ceil((page_bytes - 256) / size as usize);
            let spare = pages.len().saturating_sub(needed);
            if spare * page_bytes >= least_gain {
                pages.sort_unstable();
                self.doomed.extend(pages[..spare].iter().map(|&(_, page)| (size, page)));
                self.goals.insert(size, pages.len() - spare / 4);
            }
        }
        !self.doomed.is_empty()
    }
}

#[cfg(test)]
#[cfg(not(feature = "system-allocator"))]
mod tests {
    use super::*;
    use crate::{Entry, Text};

    #[test]
    fn a_long_run_of_holes_takes_many_short_steps_and_each_entry_counts_once() {
        let (mut partition, mut defrag) = (Partition::default(), Defrag::default());
        let names: Vec<_> = (0..20_000_u32).map(u32::to_be_bytes).collect();
        for key in names.iter().map(|name| Key::new(name)) {
            partition.insert(
                key,
                Entry::with_text(key, Text::Bytes(&[0; 30])),
                None,
                &mut Tally::default(),
            );
        }
        let pages = |partition: &Partition| -> HashSet<Page, RandomState> {
            partition.table.iter().filter_map(|entry| entry.blocks()[0]?.page()).collect()
        };
        defrag.doomed = pages(&partition);
        for (_, name) in names.iter().enumerate().filter(|(n, _)| n % 200 != 0) {
            partition.remove(partition.table.find(Key::new(name)).unwrap(), &mut Tally::default());
        }
        while defrag.step(&mut partition, Cursor::default(), &mut Tally::default()).is_none() {}
        let held: Vec<_> = defrag.ballast.iter().map(Vec::len).collect();
        assert!(held.len() > 1 && held.iter().all(|&len| len <= STEP_BALLAST), "{held:?}");
        assert!(pages(&partition).is_disjoint(&defrag.doomed));
        assert_eq!(defrag.blocks.values().sum::<u32>(), 100);
    }
}
