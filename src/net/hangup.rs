//! Asks the kernel whether a client has closed its connection.

use std::os::fd::RawFd;

use nix::libc;

/// This is true from when the close arrives, whether or not the connection's task has seen it. A
/// client without a socket, such as the console, has the descriptor 0 and never hangs up.
#[allow(unsafe_code)]
pub fn has_hung_up(descriptor: RawFd) -> bool {
    if descriptor <= 0 {
        return false;
    }
    let mut watched = libc::pollfd { fd: descriptor, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`, which outlives the call.
    let ready = unsafe { libc::poll(&raw mut watched, 1, 0) };
    ready > 0 && watched.revents & (libc::POLLRDHUP | libc::POLLHUP | libc::POLLERR) != 0
}
