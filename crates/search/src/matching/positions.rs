//! How near each other words are. Each list of places rises, and none is empty.

use smallvec::SmallVec;

use crate::part::Place;
use crate::query::Proximity;

/// Whether one place from each list can be chosen so that they are near enough.
pub(super) fn are_near(lists: &[&[Place]], proximity: Proximity) -> bool {
    if lists.len() < 2 {
        return true;
    }
    let widest = u64::from(proximity.slop.unwrap_or(u32::MAX)) + lists.len() as u64 - 1;
    let fits = |first: Place, last: Place| {
        u64::from(last.0 - first.0) <= widest && (!proximity.is_phrase || first.1 == last.1)
    };
    let mut rests: SmallVec<[&[Place]; 8]> = lists.into();
    if proximity.is_in_order {
        // A later start can only be followed by later places, so no list is read twice.
        for &first in lists[0] {
            let mut last = first;
            for rest in &mut rests[1..] {
                *rest = &rest[rest.iter().take_while(|place| place.0 <= last.0).count()..];
                let Some(&next) = rest.first() else { return false };
                last = next;
            }
            if fits(first, last) {
                return true;
            }
        }
        return false;
    }
    loop {
        let last = rests.iter().map(|rest| rest[0]).max().expect("there are lists");
        let earliest = rests.iter_mut().min_by_key(|rest| rest[0]).expect("there are lists");
        if fits(earliest[0], last) {
            return true;
        }
        *earliest = &earliest[1..];
        if earliest.is_empty() {
            return false;
        }
    }
}

pub(super) fn least_distance(mut left: &[Place], mut right: &[Place]) -> u32 {
    let mut least = u32::MAX;
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) {
        least = least.min(a.0.abs_diff(b.0));
        if a.0 < b.0 { left = left_rest } else { right = right_rest }
    }
    least
}
