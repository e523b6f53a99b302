//! What hashes, sets and sorted sets have in common: each member may have a deadline of its own.

#[cfg(test)]
mod tests;

/// The latest deadline that a member can have, in Unix milliseconds.
pub const MAX_MEMBER_DEADLINE: u64 = (1 << 48) - 1;

/// A member that has been taken out of its collection. A hash's members are its fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Removed {
    pub name: Vec<u8>,
    pub content: Content,
}

/// What goes with a member's name.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    None,
    Value(Vec<u8>),
    Score(f64),
}

/// A collection whose members may have deadlines.
///
/// It has no clock. A member that is due stays visible until it is taken or hidden.
pub trait TimedMembers: Default {
    /// How many members are visible.
    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it has left the small form, in which most steps take linear time.
    fn is_large(&self) -> bool;

    /// An independent copy in which nothing is hidden.
    fn share(&mut self) -> Self;

    /// A member's deadline if it has one, and `None` if there is no such member.
    fn deadline_of(&self, name: &[u8]) -> Option<Option<u64>>;

    /// Sets or clears a member's deadline, at most [`MAX_MEMBER_DEADLINE`]. Returns whether the
    /// member exists.
    fn set_deadline(&mut self, name: &[u8], deadline: Option<u64>) -> bool;

    /// Visits each visible member with its deadline, in the order in which the collection lists them.
    fn for_each_deadline(&self, visit: impl FnMut(&[u8], Option<u64>));

    fn take(&mut self, name: &[u8]) -> Option<Removed>;

    /// How many members have a deadline of `now_ms` or before. Nothing may be hidden.
    fn count_due(&mut self, now_ms: u64) -> usize;

    /// Removes up to `most` due members, earliest first.
    fn take_due(&mut self, now_ms: u64, most: usize) -> Vec<Removed>;

    /// Has a large collection read as if its due members were gone, without visiting them. It must
    /// not be changed before [`Self::show_all`].
    fn hide_due(&mut self, now_ms: u64);

    fn show_all(&mut self);

    fn hides_members(&self) -> bool;
}
