//! Commands that Redis knows and Russet does not. A rule can name them, to no effect, so that users
//! written for Redis load as they are.

const ABSENT_COMMANDS: &str =
    "cluster|syncslots module|load module|loadex module|unload script|debug trimslots";

/// Whether it is such a command, or a subcommand of one. The name must be in lower case.
pub(super) fn is_absent_command(name: &[u8]) -> bool {
    let mut rests = ABSENT_COMMANDS.split(' ').filter_map(|it| name.strip_prefix(it.as_bytes()));
    rests.any(|rest| matches!(rest, [] | [b'|', _, ..]))
}
