//! The grammar of queries: operators, words and attributes. What follows a field is in `clauses`.
//!
//! A rule gives `None` for what has no say in the query, such as a stop word.

use super::options::{QueryOptions, slop_of};
use super::scanner::{Scanner, is_in_word, unescaped};
use super::vector::check_names;
use super::{Node, Pattern, Proximity, VectorQuery, Word};
use crate::error::{Error, Result, shown};
use crate::limits;
use crate::part::TermKind;
use crate::schema::{Field, FieldFlags, FieldMask, Schema};
use crate::text::{Language, characters, lowered, tokenize};
use crate::words::{parse_integer, parse_number};

pub(super) type Parsed = Result<Option<Node>>;

pub(super) struct Parser<'a> {
    pub(super) input: Scanner<'a>,
    pub(super) options: &'a QueryOptions,
    pub(super) schema: &'a Schema,
    /// The TEXT fields in which words are looked for.
    pub(super) fields: FieldMask,
    pub(super) vectors: Vec<VectorQuery>,
    depth: usize,
    terms: usize,
    parameter_bytes: usize,
}

/// Gives the tree, and the vector clauses.
pub(super) fn parse(
    text: &[u8],
    options: &QueryOptions,
    schema: &Schema,
) -> Result<(Node, Vec<VectorQuery>)> {
    if text.len() > limits::QUERY_BYTES {
        return Err(Error::limit("A query may take at most 4 MB"));
    }
    let input = Scanner::new(text, options.dialect > 1);
    let (fields, vectors) = (options.fields, Vec::new());
    let mut parser =
        Parser { input, options, schema, fields, vectors, depth: 0, terms: 0, parameter_bytes: 0 };
    if parser.input.peek().is_none() {
        return Ok((Node::Nothing, Vec::new()));
    }
    let root = parser.expression()?;
    if parser.is_at_knn() {
        parser.knn()?;
    }
    if parser.input.peek().is_some() {
        return Err(parser.input.error());
    }
    check_names(parser.vectors.iter().filter_map(|it| it.name.as_deref()), schema)?;
    Ok((root.unwrap_or(Node::Nothing), parser.vectors))
}

/// No member makes nothing, and one stands for itself.
pub(super) fn joined(mut members: Vec<Node>, join: impl FnOnce(Vec<Node>) -> Node) -> Option<Node> {
    if members.len() > 1 { Some(join(members)) } else { members.pop() }
}

pub(super) fn needs_index_empty() -> Error {
    Error::syntax(
        "Use `INDEXEMPTY` in field creation in order to index and query for empty strings",
    )
}

impl<'a> Parser<'a> {
    /// All up to the end of the parentheses.
    fn expression(&mut self) -> Parsed {
        if self.input.is_modern {
            self.union_of(|parser| parser.intersection_of(Self::unary))
        } else {
            self.intersection_of(|parser| parser.union_of(Self::unary))
        }
    }

    pub(super) fn union_of(&mut self, member: impl Fn(&mut Self) -> Parsed) -> Parsed {
        let mut members = Vec::from_iter(member(self)?);
        while self.input.peek() == Some(b'|') {
            self.input.at += 1;
            members.extend(member(self)?);
        }
        Ok(joined(members, Node::Union))
    }

    fn intersection_of(&mut self, member: impl Fn(&mut Self) -> Parsed) -> Parsed {
        let mut members = Vec::from_iter(member(self)?);
        while !matches!(self.input.peek(), None | Some(b'|' | b')')) && !self.is_at_knn() {
            members.extend(member(self)?);
        }
        Ok(self.intersection(members))
    }

    fn intersection(&self, members: Vec<Node>) -> Option<Node> {
        joined(members, |members| Node::Intersection(members, self.options.proximity))
    }

    pub(super) fn count_term(&mut self) -> Result {
        self.terms += 1;
        if self.terms > limits::QUERY_TERMS {
            return Err(Error::limit("A query may have at most 100000 terms"));
        }
        Ok(())
    }

    pub(super) fn unary(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > limits::DEPTH {
            let (most, at) = (limits::DEPTH, self.input.at);
            return Err(Error::limit(format_args!(
                "The query is nested more than {most} deep at offset {at}"
            )));
        }
        self.count_term()?;
        let node = match self.input.peek() {
            Some(sign @ (b'-' | b'~')) => {
                self.input.at += 1;
                let inner = if self.input.is_modern { self.unary() } else { self.expression() }?;
                inner.map(Box::new).map(if sign == b'-' { Node::Not } else { Node::Optional })
            }
            _ => {
                let (mut node, mut attributes) = (self.atom()?, 0);
                while !self.is_at_knn() && self.input.eat("=>") {
                    node = self.attributes(node, &mut attributes)?;
                }
                node
            }
        };
        self.depth -= 1;
        Ok(node)
    }

    fn atom(&mut self) -> Parsed {
        match self.input.peek() {
            Some(b'(') => {
                self.input.at += 1;
                let inner = self.expression()?;
                self.input.expect(")").map(|()| inner)
            }
            Some(b'@') => self.clause(),
            Some(b'"' | b'\'') => self.phrase(),
            Some(b'%') => self.fuzzy(),
            Some(b'*')
                if !self.input.rest().get(1).is_some_and(|&it| is_in_word(it) || it == b'$') =>
            {
                self.input.at += 1;
                Ok(Some(Node::Everything))
            }
            _ if self.input.is_at_glob() => Ok(Some(self.glob(TermKind::Word, lowered)?)),
            _ if self.input.is_modern && self.is_at_ismissing() => self.missing(),
            _ if self.input.is_modern => self.word(),
            // In dialect 1, bare words in a row bind more tightly than anything else.
            _ => {
                let mut words = Vec::from_iter(self.word()?);
                while self.input.peek().is_some_and(is_in_word) {
                    self.count_term()?;
                    words.extend(self.word()?);
                }
                Ok(self.intersection(words))
            }
        }
    }

    fn is_at_ismissing(&self) -> bool {
        self.input.rest().split_at_checked(9).is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case(b"ismissing") && rest.trim_ascii_start().starts_with(b"(")
        })
    }

    /// The value of the `$name` that is next, if one is.
    pub(super) fn parameter(&mut self) -> Result<Option<&'a [u8]>> {
        if !(self.input.is_modern && self.input.eat_adjacent("$")) {
            return Ok(None);
        }
        let name = self.input.word()?;
        self.parameter_named(name).map(Some)
    }

    /// A large value that is named many times would make a query of any size.
    fn parameter_named(&mut self, name: &[u8]) -> Result<&'a [u8]> {
        let value = self.options.parameter(name)?;
        self.parameter_bytes += value.len();
        if self.parameter_bytes > limits::QUERY_BYTES {
            return Err(Error::limit("A query's words from PARAMS may take at most 4 MB"));
        }
        Ok(value)
    }

    /// A word or a parameter, in lower case.
    fn term(&mut self) -> Result<Vec<u8>> {
        match self.parameter()? {
            Some(value) => Ok(lowered(value)),
            None => Ok(lowered(&unescaped(self.input.word()?))),
        }
    }

    fn word(&mut self) -> Parsed {
        let has_head = self.input.eat_adjacent("*");
        let (is_parameter, written) = (self.input.rest().starts_with(b"$"), self.input.rest());
        let text = self.term()?;
        let written = &written[..written.len() - self.input.rest().len()];
        let has_tail = self.input.eat_adjacent("*");
        if has_head || has_tail {
            return Ok(Some(self.affix(TermKind::Word, text, has_head, has_tail)));
        }
        if self.options.language == Language::CHINESE && !text.is_ascii() {
            let pieces = self.words_in(if is_parameter { &text } else { written }, false)?;
            return Ok(self.intersection(pieces));
        }
        if text.is_empty() {
            return self.empty_text();
        }
        Ok(self.word_node(&text, false))
    }

    fn word_node(&self, text: &[u8], is_quoted: bool) -> Option<Node> {
        // A document's stop words are not indexed, so with NOSTOPWORDS one matches nothing.
        let is_dropped = !self.options.keeps_stop_words && self.schema.stop_words.contains(text);
        let is_exact = is_quoted || self.options.is_verbatim;
        let word = Word { text: text.to_vec(), fields: self.fields, is_exact, is_sounded: true };
        (!is_dropped).then_some(Node::Word(word))
    }

    fn words_in(&mut self, text: &[u8], is_quoted: bool) -> Result<Vec<Node>> {
        let (mut words, mut counted) = (Vec::new(), Ok(()));
        tokenize(text, self.options.language, |token, _| {
            if counted.is_ok() {
                counted = self.count_term();
                words.extend(self.word_node(token, is_quoted));
            }
        });
        counted.map(|()| words)
    }

    pub(super) fn affix(
        &self,
        kind: TermKind,
        text: Vec<u8>,
        has_head: bool,
        has_tail: bool,
    ) -> Node {
        if text.len() < self.options.settings.min_prefix {
            return Node::Nothing;
        }
        let pattern = match (has_head, has_tail) {
            (false, _) => Pattern::Prefix(text),
            (true, false) => Pattern::Suffix(text),
            (true, true) => Pattern::Infix(text),
        };
        Node::Pattern(kind, pattern, self.fields)
    }

    pub(super) fn glob(&mut self, kind: TermKind, recase: fn(&[u8]) -> Vec<u8>) -> Result<Node> {
        self.input.at += 1;
        let glob = match self.input.quoted()? {
            [b'$', name @ ..] => self.parameter_named(name)?,
            glob => glob,
        };
        if glob.len() > limits::PATTERN_LENGTH {
            return Err(Error::limit("A wildcard pattern may take at most 256 bytes"));
        }
        Ok(Node::Pattern(kind, Pattern::Glob(recase(glob)), self.fields))
    }

    fn fuzzy(&mut self) -> Parsed {
        let edits = (0..3).take_while(|_| self.input.eat("%")).count();
        self.input.skip_blanks();
        let text = self.term()?;
        (0..edits).try_for_each(|_| self.input.expect("%"))?;
        if characters(&text).count() > limits::PATTERN_LENGTH {
            return Err(Error::limit("A fuzzy term may have at most 256 characters"));
        }
        Ok(Some(Node::Pattern(TermKind::Word, Pattern::Fuzzy(text, edits as u8), self.fields)))
    }

    fn phrase(&mut self) -> Parsed {
        let inside = self.input.quoted()?;
        if inside.is_empty() && self.input.is_modern {
            return self.empty_text();
        }
        if self.input.is_modern && self.input.eat_adjacent("*") {
            return Ok(Some(self.affix(TermKind::Word, lowered(&unescaped(inside)), false, true)));
        }
        let proximity = Proximity { slop: Some(0), is_in_order: true, is_phrase: true };
        Ok(joined(self.words_in(inside, true)?, |words| Node::Intersection(words, proximity)))
    }

    fn empty_text(&self) -> Parsed {
        let indexed = self.schema.mask_of(|field| field.has(FieldFlags::INDEXEMPTY));
        if self.fields & indexed == 0 && self.fields != FieldMask::MAX {
            return Err(needs_index_empty());
        }
        Ok(self.word_node(&[], true))
    }

    /// What follows `=>`. `count` counts the attributes of this node, as one may visit all below it.
    pub(super) fn attributes(&mut self, mut node: Option<Node>, count: &mut usize) -> Parsed {
        self.input.expect("{")?;
        let mut weight = None;
        while !self.input.eat("}") {
            *count += 1;
            if *count > limits::ATTRIBUTES {
                return Err(Error::limit("A part of a query may have at most 16 attributes"));
            }
            self.input.expect("$")?;
            let name = self.input.word()?.to_ascii_lowercase();
            self.input.expect(":")?;
            self.input.skip_blanks();
            let value = match self.parameter()? {
                Some(value) => value,
                None => self.input.take_while(|it| is_in_word(it) || b".+-".contains(&it)),
            };
            self.attribute(&name, value, node.as_mut(), &mut weight)?;
            if !self.input.eat(";") && !self.input.rest().starts_with(b"}") {
                return Err(self.input.error());
            }
        }
        Ok(match (weight, node) {
            (Some(weight), Some(Node::Weighted(_, inner))) => Some(Node::Weighted(weight, inner)),
            (Some(weight), Some(node)) => Some(Node::Weighted(weight, node.into())),
            (_, node) => node,
        })
    }

    fn attribute(
        &mut self,
        name: &[u8],
        value: &[u8],
        mut node: Option<&mut Node>,
        weight: &mut Option<f64>,
    ) -> Result {
        let invalid = || {
            Error::syntax(format_args!("Invalid value ({}) for `{}`", shown(value), shown(name)))
        };
        let truth = || match &value.to_ascii_lowercase()[..] {
            b"true" | b"1" => Ok(true),
            b"false" | b"0" => Ok(false),
            _ => Err(invalid()),
        };
        if let Some(Node::Weighted(_, inner)) = node {
            node = Some(inner);
        }
        if let Some(&mut Node::Near(clause)) = node
            && name != b"weight"
        {
            return self.vectors[clause].set_option(name, value);
        }
        let mut unused = Proximity::default();
        let proximity = match &mut node {
            Some(Node::Intersection(_, proximity)) if !proximity.is_phrase => proximity,
            _ => &mut unused,
        };
        match name {
            b"weight" => {
                let number = parse_number(value).filter(|it| (0.0..f64::INFINITY).contains(it));
                *weight = Some(number.ok_or_else(invalid)?);
            }
            b"slop" => {
                proximity.slop =
                    slop_of(parse_integer(value).filter(|&it| it >= -1).ok_or_else(invalid)?);
            }
            b"inorder" => proximity.is_in_order = truth()?,
            b"phonetic" => {
                let phonetic = self.schema.mask_of(Field::is_phonetic);
                let is_sounded = truth()?;
                node.map_or(Ok(()), |node| set_sounded(node, is_sounded, phonetic))?;
            }
            _ => return Err(Error::bad_option(format_args!("Invalid attribute {}", shown(name)))),
        }
        Ok(())
    }
}

fn set_sounded(node: &mut Node, is_sounded: bool, phonetic: FieldMask) -> Result {
    match node {
        Node::Word(word) if is_sounded && word.fields & phonetic == 0 => {
            return Err(Error::bad_query("field does not support phonetics"));
        }
        Node::Word(word) => word.is_sounded = is_sounded,
        Node::Intersection(members, _) | Node::Union(members) => {
            members.iter_mut().try_for_each(|member| set_sounded(member, is_sounded, phonetic))?;
        }
        Node::Not(inner) | Node::Optional(inner) | Node::Weighted(_, inner) => {
            set_sounded(inner, is_sounded, phonetic)?;
        }
        _ => {}
    }
    Ok(())
}
