//! A user at one moment: how it logs in, and its selectors.

use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::check::Denial;
use super::rule::{self, Fault, MAX_RULES, MAX_SELECTORS, RuleError, Vocabulary};
use super::selector::Selector;
use crate::args::Keyword;
use crate::command::{ChannelKind, Registered, Table};

type Hash = [u8; 32];

/// The default value may do nothing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct User {
    pub(crate) is_enabled: bool,
    pub(crate) takes_any_password: bool,
    /// Only shown: RESTORE checks every payload.
    skips_sanitizing: bool,
    pub(crate) passwords: Vec<Hash>,
    pub root: Selector,
    pub selectors: Vec<Selector>,
    /// No check of it can fail.
    pub(crate) may_do_anything: bool,
}

fn hash(password: &[u8]) -> Hash {
    Sha256::digest(password).into()
}

fn parse_hash(text: &[u8]) -> Result<Hash, Fault> {
    let is_lower_case = !text.iter().any(u8::is_ascii_uppercase);
    hex::FromHex::from_hex(text).ok().filter(|_| is_lower_case).ok_or(Fault::BadHash)
}

impl User {
    pub(super) fn new(vocabulary: Vocabulary) -> Self {
        Self { root: Selector::new(vocabulary), ..Self::default() }
    }

    /// The default user, where no rule describes it.
    pub(crate) fn unlimited(table: &Table, password: &[u8]) -> Self {
        let root = Selector::unlimited(table);
        let mut user = Self { is_enabled: true, root, may_do_anything: true, ..Self::default() };
        user.require_password(password);
        user
    }

    pub(crate) fn require_password(&mut self, password: &[u8]) {
        self.takes_any_password = password.is_empty();
        self.passwords = Vec::from_iter((!password.is_empty()).then(|| hash(password)));
    }

    /// After an error, it is half changed.
    pub(super) fn apply(
        &mut self,
        words: &[&[u8]],
        vocabulary: Vocabulary,
    ) -> Result<(), RuleError> {
        for (index, rule) in rule::group(words)?.iter().enumerate() {
            let applied = self.apply_one(rule, vocabulary).and_then(|()| self.check_size());
            applied.map_err(|fault| RuleError { fault, rule: rule.to_vec(), index })?;
        }
        let may_do_anything = self.each().any(|it| it.allows_everything(vocabulary.commands));
        self.may_do_anything = may_do_anything;
        Ok(())
    }

    fn apply_one(&mut self, rule: &[u8], vocabulary: Vocabulary) -> Result<(), Fault> {
        match (Keyword::new(rule).bytes(), rule) {
            (_, []) => {}
            (b"ON", _) => self.is_enabled = true,
            (b"OFF", _) => self.is_enabled = false,
            (b"NOPASS", _) => (self.takes_any_password, self.passwords) = (true, Vec::new()),
            (b"RESETPASS", _) => (self.takes_any_password, self.passwords) = (false, Vec::new()),
            (b"SANITIZE-PAYLOAD", _) => self.skips_sanitizing = false,
            (b"SKIP-SANITIZE-PAYLOAD", _) => self.skips_sanitizing = true,
            (b"CLEARSELECTORS", _) => self.selectors.clear(),
            (b"RESET", _) => *self = Self::new(vocabulary),
            (_, [b'>', password @ ..]) => self.add_password(hash(password)),
            (_, [b'#', text @ ..]) => self.add_password(parse_hash(text)?),
            (_, [b'<', password @ ..]) => self.remove_password(hash(password))?,
            (_, [b'!', text @ ..]) => self.remove_password(parse_hash(text)?)?,
            (_, [b'(', rules @ .., b')']) => self.add_selector(rules, vocabulary)?,
            _ => self.root.apply(rule, vocabulary.commands)?,
        }
        Ok(())
    }

    fn add_password(&mut self, hash: Hash) {
        self.takes_any_password = false;
        if !self.passwords.contains(&hash) {
            self.passwords.push(hash);
        }
    }

    fn remove_password(&mut self, hash: Hash) -> Result<(), Fault> {
        let index = self.passwords.iter().position(|known| *known == hash);
        self.passwords.remove(index.ok_or(Fault::NoSuchPassword)?);
        Ok(())
    }

    fn add_selector(&mut self, rules: &[u8], vocabulary: Vocabulary) -> Result<(), Fault> {
        let mut selector = Selector::new(vocabulary);
        for (index, rule) in rule::words(rules).enumerate() {
            // Beside its rules, its description has `resetchannels` and `-@all`.
            if index == MAX_RULES + 2 {
                return Err(Fault::TooManyRules);
            }
            // Read back from a file, it would end the selector.
            if rule.ends_with(b")") {
                return Err(Fault::Syntax);
            }
            selector.apply(rule, vocabulary.commands)?;
        }
        self.selectors.push(selector);
        Ok(())
    }

    fn check_size(&self) -> Result<(), Fault> {
        let rules = self.passwords.len() + self.each().map(Selector::rule_count).sum::<usize>();
        let fits = rules <= MAX_RULES && self.selectors.len() <= MAX_SELECTORS;
        if fits { Ok(()) } else { Err(Fault::TooManyRules) }
    }

    /// Every selector, the root first.
    pub(crate) fn each(&self) -> impl Iterator<Item = &Selector> {
        [&self.root].into_iter().chain(&self.selectors)
    }

    pub(crate) fn allows_channel(&self, kind: ChannelKind, name: &[u8]) -> bool {
        self.each().any(|selector| selector.allows_channel(kind, name))
    }

    /// Its time tells nothing of how near the password is to one, nor of which it is.
    pub(crate) fn accepts(&self, password: &[u8]) -> bool {
        let given = hash(password);
        let compare = |found, known: &Hash| found | known.ct_eq(&given);
        let is_known = bool::from(self.passwords.iter().fold(Choice::from(0), compare));
        self.is_enabled && (self.takes_any_password || is_known)
    }

    /// One selector must allow all of it. The denial is that of the one that came nearest.
    #[inline]
    pub fn check(&self, called: Registered, words: &[&[u8]]) -> Result<(), Denial> {
        let Err(mut nearest) = self.root.check(called, words) else { return Ok(()) };
        for selector in &self.selectors {
            let Err(denial) = selector.check(called, words) else { return Ok(()) };
            nearest = nearest.max(denial);
        }
        Err(nearest)
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let flags = [
            Some(if self.is_enabled { "on" } else { "off" }),
            self.takes_any_password.then_some("nopass"),
            Some(if self.skips_sanitizing { "skip-sanitize-payload" } else { "sanitize-payload" }),
        ];
        flags.into_iter().flatten().collect()
    }

    pub fn hashes(&self) -> Vec<String> {
        self.passwords.iter().map(hex::encode).collect()
    }

    /// The words that make it from a new user.
    pub(crate) fn rules(&self) -> Vec<Vec<u8>> {
        let mut words: Vec<Vec<u8>> = self.flags().into_iter().map(Vec::from).collect();
        words.extend(self.hashes().iter().map(|hash| format!("#{hash}").into()));
        words.extend(self.root.rules());
        for selector in &self.selectors {
            let enclosed = [b"(", &selector.rules().join(&b' ')[..], b")"].concat();
            words.extend(rule::words(&enclosed).map(Vec::from));
        }
        words
    }

    /// Its line in ACL LIST and in a file.
    pub fn line(&self, name: &[u8]) -> Vec<u8> {
        [b"user", name, &self.rules().join(&b' ')].join(&b' ')
    }
}
