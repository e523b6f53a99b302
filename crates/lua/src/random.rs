//! `math.random`: POSIX's `lrand48`, so that a seed gives the numbers that it gives in Redis.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use crate::raw::Lua;

/// Has no state until a script seeds it or draws from it.
#[derive(Default)]
pub struct Random(Cell<Option<u64>>);

impl Random {
    pub fn forget_seed(&self) {
        self.0.set(None);
    }

    fn seed(&self, seed: u32) {
        self.0.set(Some(u64::from(seed) << 16 | 0x330E));
    }

    /// A number from 0 up to, but not including, 1.
    fn fraction(&self) -> f64 {
        const LARGEST: u64 = i32::MAX as u64;
        let state = self.0.get().unwrap_or_else(|| RandomState::new().hash_one(()));
        let state = state.wrapping_mul(0x5_DEEC_E66D).wrapping_add(0xB) % (1 << 48);
        self.0.set(Some(state));
        ((state >> 17) % LARGEST) as f64 / LARGEST as f64
    }
}

pub fn random(lua: Lua) -> i32 {
    let fraction = lua.context().random.fraction();
    let bound = |argument| f64::from(lua.check_integer(argument) as i32);
    let (low, high) = match lua.top() {
        0 => {
            lua.push_number(fraction);
            return 1;
        }
        1 => (1.0, bound(1)),
        2 => (bound(1), bound(2)),
        _ => lua.raise(format_args!("wrong number of arguments")),
    };
    if low > high {
        lua.bad_argument(lua.top(), format_args!("interval is empty"));
    }
    lua.push_number((fraction * (high - low + 1.0)).floor() + low);
    1
}

pub fn randomseed(lua: Lua) -> i32 {
    lua.context().random.seed(lua.check_integer(1) as u32);
    0
}
