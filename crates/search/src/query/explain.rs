//! A query's tree as FT.EXPLAIN shows it.

use super::{Node, Pattern, Query, Region, VectorQuery, Word};
use crate::part::{TermKind, text_of};
use crate::schema::{FieldMask, Schema};
use crate::words::print_digits;

impl Query {
    /// One line for each node, and one for the end of each that has members.
    pub fn explain(&self, schema: &Schema) -> Vec<String> {
        let mut lines = Lines { query: self, schema, lines: Vec::new(), depth: 0 };
        match self.knn().map(|(knn, _)| lines.vector(&self.vectors[knn])) {
            None => lines.node(&self.root),
            Some(knn) if self.root == Node::Everything => lines.add(&format!("VECTOR {{{knn}}}")),
            Some(knn) => {
                lines.block("VECTOR {", |lines| lines.node(&self.root));
                lines.lines.last_mut().expect("it has ended").push_str(&format!(" => {{{knn}}}"));
            }
        }
        lines.lines
    }
}

struct Lines<'a> {
    query: &'a Query,
    schema: &'a Schema,
    lines: Vec<String>,
    depth: usize,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ")
}

impl Lines<'_> {
    fn add(&mut self, line: &str) {
        self.lines.push(format!("{:1$}{line}", "", 2 * self.depth));
    }

    fn block(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.add(head);
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.add("}");
    }

    fn add_attributes(&mut self, attributes: &str) {
        let last = self.lines.last_mut().expect("a node has a line");
        last.push_str(&format!(" => {{ {attributes} }}"));
    }

    fn name(&self, field: usize) -> String {
        text(&self.schema.fields[field].name)
    }

    fn scope(&self, fields: FieldMask) -> String {
        let named = self.schema.fields.iter().filter(|field| field.mask() & fields != 0);
        match fields {
            FieldMask::MAX => String::new(),
            0 => "@NULL:".into(),
            _ => format!("@{}:", named.map(|it| text(&it.name)).collect::<Vec<_>>().join("|")),
        }
    }

    fn vector(&self, clause: &VectorQuery) -> String {
        let wanted = match clause.count {
            Some(count) => format!("K={count} nearest vectors to"),
            None => format!("Vectors that are within {} distance radius from", clause.radius),
        };
        let (parameter, field) = (text(&clause.parameter), self.name(clause.field));
        let named = clause.name.as_ref().map(|it| format!(", yields distance as `{}`", text(it)));
        let named = named.unwrap_or_default();
        format!("{wanted} `${parameter}` in vector index associated with field @{field}{named}")
    }

    /// A term or a pattern, which may be of a tag.
    fn leaf(&mut self, kind: TermKind, fields: FieldMask, line: &str) {
        match kind {
            TermKind::Tag(field) => {
                self.block(&format!("TAG:@{} {{", self.name(field)), |it| it.add(line))
            }
            TermKind::Missing(field) => self.add(&format!("ISMISSING{{{}}}", self.name(field))),
            _ => self.add(&format!("{}{line}", self.scope(fields))),
        }
    }

    fn node(&mut self, node: &Node) {
        let members = |lines: &mut Self| node.members().iter().for_each(|it| lines.node(it));
        match node {
            Node::Everything => self.add("<WILDCARD>"),
            Node::Nothing => self.add("<empty>"),
            Node::Word(word) => self.word(word),
            Node::Term(kind, term) => self.leaf(*kind, FieldMask::MAX, &text(term)),
            Node::Pattern(kind, pattern, fields) => {
                let line = match pattern {
                    Pattern::Prefix(start) => format!("PREFIX{{{}*}}", text(start)),
                    Pattern::Suffix(end) => format!("SUFFIX{{*{}}}", text(end)),
                    Pattern::Infix(part) => format!("INFIX{{*{}*}}", text(part)),
                    Pattern::Glob(glob) => format!("WILDCARD{{{}}}", text(glob)),
                    Pattern::Fuzzy(word, _) => format!("FUZZY{{{}}}", text(word)),
                };
                self.leaf(*kind, *fields, &line);
            }
            Node::Region(Region::Range(field, span)) => {
                let [low, high] = [span.low, span.high].map(|end| print_digits(end, 17));
                self.add(&format!("NUMERIC {{{low} <= @{} <= {high}}}", self.name(*field)));
            }
            Node::Region(Region::Circle(field, centre, metres)) => {
                let (name, x, y) = (self.name(*field), centre.longitude, centre.latitude);
                self.add(&format!("GEO {name}:{{{x:.6},{y:.6} --> {metres:.6} m}}"));
            }
            Node::Near(clause) => {
                self.add(&format!("VECTOR {{{}}}", self.vector(&self.query.vectors[*clause])));
            }
            Node::Intersection(_, proximity) if proximity.is_phrase => {
                self.block("EXACT {", members)
            }
            Node::Intersection(_, proximity) => {
                self.block("INTERSECT {", members);
                if proximity.matters() {
                    let (slop, order) =
                        (proximity.slop.map_or(-1, i64::from), proximity.is_in_order);
                    self.add_attributes(&format!("$slop: {slop}; $inorder: {order};"));
                }
            }
            Node::Union(_) => self.block("UNION {", members),
            Node::Not(_) => self.block("NOT{", members),
            Node::Optional(_) => self.block("OPTIONAL{", members),
            Node::Weighted(weight, _) => {
                members(self);
                self.add_attributes(&format!("$weight: {weight};"));
            }
        }
    }

    fn word(&mut self, word: &Word) {
        let (scope, keys) = (self.scope(word.fields), self.query.terms_of(word, self.schema));
        let own = format!("{scope}{}", text(&word.text));
        if keys.len() == 1 {
            return self.add(&own);
        }
        self.block(&format!("{scope}UNION {{"), |lines| {
            lines.add(&own);
            for key in &keys[1..] {
                let marks = [(TermKind::Stem, "+"), (TermKind::Sound, "<"), (TermKind::Group, "~")];
                let mark = marks.iter().find(|(kind, _)| key.starts_with(&kind.key(&[])));
                let mark = mark.map_or("", |(_, mark)| mark);
                lines.add(&format!("{scope}{mark}{}(expanded)", text(text_of(key))));
            }
        });
    }
}
