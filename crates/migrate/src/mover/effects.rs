//! What a command of the stream has to do with deadlines.
//!
//! The target is a primary, so it lets a key expire by its own clock. The source may have changed
//! that key just before, by a command that is still on its way. Such a command must not be trusted
//! unless the key is known to have been alive.

fn has_option(words: &[&[u8]], options: &[&str]) -> bool {
    words.iter().any(|word| options.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes())))
}

/// Whether its outcome is the same whatever its key held.
pub fn overwrites(name: &str, words: &[&[u8]]) -> bool {
    match name {
        "del" | "unlink" | "setex" | "psetex" => true,
        "set" => !has_option(&words[3..], &["XX", "KEEPTTL", "IFEQ", "IFNE", "IFDEQ", "IFDNE"]),
        _ => false,
    }
}

/// Whether its reply has a code for each member whose deadline it was to change.
pub fn changes_member_deadlines(name: &str) -> bool {
    let verb = name.strip_prefix(['h', 's', 'z']).unwrap_or_default();
    matches!(verb, "expire" | "expireat" | "pexpire" | "pexpireat" | "persist")
}

pub fn may_give_member_deadline(name: &str) -> bool {
    changes_member_deadlines(name) || matches!(name, "hsetex" | "hgetex" | "saddex" | "zaddex")
}

pub fn may_give_key_deadline(name: &str, words: &[&[u8]]) -> bool {
    match name {
        "set" => words.len() > 3,
        "expire" | "expireat" | "pexpire" | "pexpireat" => true,
        "setex" | "psetex" | "getex" | "msetex" | "increx" => true,
        _ => false,
    }
}

/// Whether it does the right thing to a collection of which some members have gone too early, or
/// says so in its reply.
pub fn is_safe_from_expired_members(name: &str, words: &[&[u8]]) -> bool {
    match name {
        "hset" | "hmset" | "hdel" | "srem" | "zrem" | "pexpireat" | "persist" => true,
        "hsetex" => !has_option(words, &["KEEPTTL", "FNX", "FXX", "NX", "XX"]),
        _ => overwrites(name, words) || changes_member_deadlines(name),
    }
}
