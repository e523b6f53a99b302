//! Users as text: an ACL file, and the `user` directives of a configuration file.

use std::collections::HashMap;

use super::rule::{self, Fault, Vocabulary};
use super::{DEFAULT_USER, MAX_USERS, User, Users, check_name};
use crate::command::Table;
use config::{Config, Lines};
use keyspace::quoted;

/// Reading a file stops at this many faulty lines.
const MAX_FAULTS: usize = 10;

/// Adds the user of one line, given the words after `user`.
fn add(users: &mut Users, words: &[&[u8]], vocabulary: Vocabulary) -> Result<(), String> {
    let [name, rules @ ..] = words else { return Err("the username is missing".into()) };
    check_name(name).map_err(|fault| fault.to_string())?;
    if users.contains_key(*name) {
        return Err(format!("Duplicate user '{}' found", quoted(name).escape_debug()));
    }
    // The default user has its place, whether or not a line describes it.
    let others = users.len() - usize::from(users.contains_key(DEFAULT_USER));
    if *name != DEFAULT_USER && others == MAX_USERS - 1 {
        return Err(Fault::TooManyUsers.to_string());
    }
    let mut user = User::new(vocabulary);
    user.apply(rules, vocabulary).map_err(|error| error.for_file())?;
    users.insert((*name).into(), user);
    Ok(())
}

fn with_default(mut users: Users, config: &Config, commands: &Table) -> Users {
    let default = users.entry(DEFAULT_USER.into());
    default.or_insert_with(|| User::unlimited(commands, &config.requirepass));
    users
}

pub(super) fn read_directives(config: &Config, commands: &Table) -> Result<Users, String> {
    if config.aclfile.is_some() && !config.user.is_empty() {
        return Err("users can be in an 'aclfile' or in 'user' directives, but not in both".into());
    }
    let mut users = Users::new();
    for (index, line) in config.user.iter().enumerate() {
        let words: Vec<_> = line.iter().map(Vec::as_slice).collect();
        add(&mut users, &words, Vocabulary::new(config, commands))
            .map_err(|fault| format!("'user' directive {}: {fault}", index + 1))?;
    }
    Ok(with_default(users, config, commands))
}

pub(crate) fn read_file(
    name: &str,
    text: &[u8],
    config: &Config,
    commands: &Table,
) -> Result<Users, String> {
    let (mut users, vocabulary) = (Users::new(), Vocabulary::new(config, commands));
    let faults = text.split(|&byte| byte == b'\n').zip(1..).filter_map(|(line, number)| {
        let line = line.trim_ascii();
        let fault = match &rule::words(line).collect::<Vec<_>>()[..] {
            [first, ..] if first.contains(&0) => {
                ": it has NUL bytes, as UTF-16 without a byte-order mark does".into()
            }
            _ if line.contains(&b'\r') => {
                ": a line ends in CR alone; save it with LF or CRLF".into()
            }
            [] | [[b'#', ..], ..] => return None,
            [first, words @ ..] if first.eq_ignore_ascii_case(b"user") => {
                format!(": {}", add(&mut users, words, vocabulary).err()?)
            }
            _ => " should start with user keyword followed by the username".into(),
        };
        Some(format!("{name}:{number}{fault}."))
    });
    let faults: Vec<_> = faults.take(MAX_FAULTS).collect();
    if faults.is_empty() {
        Ok(with_default(users, config, commands))
    } else {
        Err(faults.join(" "))
    }
}

impl super::Acl {
    /// The text of an ACL file with every user.
    pub fn users_as_file(&self) -> Vec<u8> {
        let users = self.users();
        users.iter().flat_map(|(name, user)| user.line(name).into_iter().chain([b'\n'])).collect()
    }

    /// The `user` directives that, with the rest of `config`, make the present users. One of its own
    /// that is still right keeps its spelling.
    pub fn users_as_directives(&self, config: &Config, commands: &Table) -> Lines {
        let written: HashMap<_, _> =
            config.user.iter().filter_map(|line| Some((&line.first()?[..], line))).collect();
        let makes = |line: &[Vec<u8>], user: &User| {
            let vocabulary = Vocabulary::new(config, commands);
            let rules: Vec<_> = line[1..].iter().map(Vec::as_slice).collect();
            let mut made = User::new(vocabulary);
            made.apply(&rules, vocabulary).is_ok() && made.rules() == user.rules()
        };
        let implied = User::unlimited(commands, &config.requirepass).rules();
        let lines = self.users().into_iter().filter_map(|(name, user)| match written.get(&*name) {
            Some(line) if makes(line, &user) => Some(line.to_vec()),
            _ if *name == *DEFAULT_USER && user.rules() == implied => None,
            _ => Some([vec![name.into()], user.rules()].concat()),
        });
        lines.collect()
    }
}
