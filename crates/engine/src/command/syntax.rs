//! The notation in which a declaration gives its arguments.
//!
//! `name` is a string and `name:integer` has another of COMMAND DOCS's types; `key` alone is a key.
//! `TOKEN` stands for itself and introduces a value that follows it. `[a]` is optional, `(a b)` a
//! block, `<a|b>` and `[a|b]` a choice, and `a...` may repeat. In `[TOKEN a]...` the token repeats.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::Spec;

#[derive(Default)]
pub struct Argument {
    pub name: String,
    pub kind: &'static str,
    pub token: Option<&'static str>,
    pub optional: bool,
    pub multiple: bool,
    pub multiple_token: bool,
    pub children: Vec<Argument>,
}

type Lexemes = Peekable<IntoIter<&'static str>>;

const PUNCTUATION: [char; 8] = ['[', ']', '<', '>', '(', ')', '|', ' '];

/// The command as a manual shows it: its name, and its arguments without their types.
pub fn usage(command: &Spec) -> String {
    let mut usage = command.name.to_uppercase().replace('|', " ") + " " + command.syntax;
    for kind in [":key", ":integer", ":double", ":pattern", ":unix-time"] {
        usage = usage.replace(kind, "");
    }
    usage.trim_end().to_owned()
}

pub fn parse(syntax: &'static str) -> Vec<Argument> {
    let mut lexemes = Vec::new();
    for piece in syntax.split_inclusive(PUNCTUATION) {
        let (word, mark) = piece.split_at(piece.trim_end_matches(PUNCTUATION).len());
        let (word, dots) = word.split_at(word.trim_end_matches('.').len());
        lexemes.extend([word, dots, mark.trim()].into_iter().filter(|lexeme| !lexeme.is_empty()));
    }
    sequence(&mut lexemes.into_iter().peekable())
}

fn ends_sequence(lexeme: &str) -> bool {
    matches!(lexeme, "]" | ">" | ")" | "|")
}

fn is_token(lexeme: &str) -> bool {
    !lexeme.contains(PUNCTUATION) && !lexeme.contains(char::is_lowercase)
}

fn sequence(lexemes: &mut Lexemes) -> Vec<Argument> {
    let mut arguments = Vec::new();
    while let Some(lexeme) = lexemes.next_if(|lexeme| !ends_sequence(lexeme)) {
        arguments.push(argument(lexeme, lexemes));
    }
    arguments
}

fn argument(lexeme: &'static str, lexemes: &mut Lexemes) -> Argument {
    let mut argument = match lexeme {
        "[" => Argument { optional: true, ..bracketed(lexemes) },
        "<" | "(" => bracketed(lexemes),
        token if is_token(token) => {
            let is_value = |next: &&str| !ends_sequence(next) && !is_token(next) && *next != "[";
            let value = lexemes.next_if(is_value).map(|next| argument(next, lexemes));
            let alone = || Argument {
                name: token.to_lowercase(),
                kind: "pure-token",
                ..Argument::default()
            };
            Argument { token: Some(token), ..value.unwrap_or_else(alone) }
        }
        word => {
            let plain = if word == "key" { "key" } else { "string" };
            let (name, kind) = word.split_once(':').unwrap_or((word, plain));
            Argument { name: name.to_owned(), kind, ..Argument::default() }
        }
    };
    if lexemes.next_if_eq(&"...").is_some() {
        argument.multiple = true;
        argument.multiple_token = argument.token.is_some();
    }
    argument
}

/// What stands between an opening bracket and its closing one.
fn bracketed(lexemes: &mut Lexemes) -> Argument {
    let mut choices = vec![group("block", sequence(lexemes))];
    while lexemes.next() == Some("|") {
        choices.push(group("block", sequence(lexemes)));
    }
    group("oneof", choices)
}

fn group(kind: &'static str, mut children: Vec<Argument>) -> Argument {
    if children.len() == 1 {
        return children.remove(0);
    }
    let names: Vec<&str> = children.iter().map(|child| child.name.as_str()).collect();
    Argument { name: names.join("-"), kind, children, ..Argument::default() }
}
