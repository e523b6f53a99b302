//! Ending a script that has been killed, or a library that has loaded for too long.

use std::time::Instant;

use crate::raw::Lua;
use crate::{api, limits};

/// Ends the script if the host says so, or if it is a library that has loaded for too long.
pub fn poll(lua: Lua) {
    let context = lua.context();
    let now = Instant::now();
    if context.killed.get().is_none() && context.next_poll.get() <= Some(now) {
        context.next_poll.set(Some(now + limits::POLL_INTERVAL));
        context.killed.set(match context.load_deadline.get() {
            Some(deadline) => (now > deadline).then_some("ERR FUNCTION LOAD timeout"),
            None => lua.with_host(|host| host.interrupt()).flatten(),
        });
    }
    stop_if_killed(lua);
}

/// The instruction hook.
pub fn on_count(lua: Lua) {
    poll(lua);
    // An earlier kill may have shortened the period.
    lua.set_hook_period(limits::INSTRUCTIONS_PER_HOOK);
}

#[inline]
pub fn stop_if_killed(lua: Lua) {
    if let Some(error) = lua.context().killed.get() {
        // If something catches this, the next instruction raises it again.
        lua.set_hook_period(1);
        api::throw(lua, error);
    }
}
