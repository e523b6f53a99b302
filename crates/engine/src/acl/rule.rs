//! What rules have in common: their limits, their grouping, and why one is refused.

use std::borrow::Cow;

use super::{MAX_NAME_BYTES, MAX_USERS};
use crate::command::Table;
use config::Config;
use keyspace::quoted;

/// Of one user: its passwords, patterns and rules about commands, in all its selectors.
pub(super) const MAX_RULES: usize = 10_000;
pub(super) const MAX_SELECTORS: usize = 1000;
/// Of a pattern, or a rule about a command.
pub(super) const MAX_RULE_BYTES: usize = 4096;
/// Of one call or line. The description of the largest user has fewer.
const MAX_WORDS: usize = 2 * MAX_RULES;

/// What the meaning of a rule depends on.
#[derive(Clone, Copy)]
pub(super) struct Vocabulary<'a> {
    pub(super) commands: &'a Table,
    pub(super) starts_with_all_channels: bool,
}

impl<'a> Vocabulary<'a> {
    pub(super) fn new(config: &Config, commands: &'a Table) -> Self {
        Self { commands, starts_with_all_channels: config.acl_pubsub_default == "allchannels" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownName,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not \
         have any effect. Try 'resetkeys' to start with an empty list of patterns"
    )]
    AfterAllKeys,
    #[error(
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does \
         not have any effect. Try 'resetchannels' to start with an empty list of channels"
    )]
    AfterAllChannels,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal \
         characters"
    )]
    BadHash,
    #[error("Unmatched parenthesis in selector definition")]
    OpenSelector,
    #[error("Usernames can't contain spaces or null characters")]
    SpaceInName,
    #[error("Usernames must have 1 to {MAX_NAME_BYTES} bytes")]
    NameLength,
    #[error("A rule can have at most {MAX_RULE_BYTES} bytes")]
    LongRule,
    #[error("A user can have at most {MAX_RULES} rules and {MAX_SELECTORS} selectors")]
    TooManyRules,
    #[error("There can be at most {MAX_USERS} users")]
    TooManyUsers,
}

#[derive(Debug)]
pub(super) struct RuleError {
    pub(super) fault: Fault,
    pub(super) rule: Vec<u8>,
    /// Counted from 0.
    pub(super) index: usize,
}

impl RuleError {
    /// The error of ACL SETUSER.
    pub(super) fn for_client(&self) -> String {
        let rule = self.without_secret();
        match self.fault {
            Fault::OpenSelector => {
                format!("Unmatched parenthesis in acl selector starting at '{rule}'.")
            }
            fault => format!("Error in ACL SETUSER modifier '{rule}': {fault}"),
        }
    }

    /// This goes to the log, and a word that is no rule may be a password that has lost its `>`.
    pub(super) fn for_file(&self) -> String {
        let (fault, number) = (self.fault, self.index + 1);
        match fault {
            Fault::UnknownName => {
                let rule = self.without_secret();
                format!("Error in applying operation '{}': {fault}", rule.escape_debug())
            }
            _ => format!("{fault} (rule {number})"),
        }
    }

    /// The rule, up to where a password or a hash begins.
    fn without_secret(&self) -> String {
        let rule = &self.rule;
        let starts_word = |at: usize| at == 0 || rule[at - 1] == b'(' || is_space(&rule[at - 1]);
        match (0..rule.len()).find(|&at| b"><#!".contains(&rule[at]) && starts_word(at)) {
            Some(at) => format!("{}(redacted)", quoted(&rule[..=at])),
            None => quoted(rule).into_owned(),
        }
    }
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Whether it would be read back from a line as one word.
pub(super) fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| is_space(byte) || *byte == 0)
}

/// The words of a line, which knows no quotes.
pub(super) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(is_space).filter(|word| !word.is_empty())
}

/// Makes one rule of the words of each selector.
pub(super) fn group<'a>(words: &[&'a [u8]]) -> Result<Vec<Cow<'a, [u8]>>, RuleError> {
    if let Some(word) = words.get(MAX_WORDS) {
        let (fault, rule) = (Fault::TooManyRules, word.to_vec());
        return Err(RuleError { fault, rule, index: MAX_WORDS });
    }
    let (mut rules, mut rest) = (Vec::new(), words);
    while let [first, ..] = *rest {
        let last = match first {
            [b'(', ..] => rest.iter().position(|word| word.ends_with(b")")),
            _ => Some(0),
        };
        let Some(last) = last else {
            let (fault, rule) = (Fault::OpenSelector, first.to_vec());
            return Err(RuleError { fault, rule, index: rules.len() });
        };
        rules.push(if last == 0 { first.into() } else { rest[..=last].join(&b' ').into() });
        rest = &rest[last + 1..];
    }
    Ok(rules)
}
