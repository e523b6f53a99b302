//! Names that Redis knows and Russet may not. A rule can hold them, to no effect, so that users
//! written for Redis load as they are.

pub const ABSENT_CATEGORIES: &[&str] = &["array"];

const ABSENT_COMMANDS: &str = "\
    arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset \
    arnext arop arring arscan arseek arset cluster|migration cluster|slot-stats cluster|syncslots \
    hotkeys module|load module|loadex module|unload script|debug trimslots vadd vcard vdim vemb \
    vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim";

/// Whether it is such a command, or a subcommand of one. The name must be in lower case.
pub(super) fn is_absent_command(name: &[u8]) -> bool {
    let mut rests = ABSENT_COMMANDS.split(' ').filter_map(|it| name.strip_prefix(it.as_bytes()));
    rests.any(|rest| matches!(rest, [] | [b'|', _, ..]))
}
