//! Turns the bytes of a configuration file into directives that know where they came from.

use std::fmt;
use std::path::PathBuf;

/// A line that is no directive.
#[derive(Debug)]
pub struct SyntaxError {
    pub place: Place,
    pub fault: SyntaxFault,
}

#[derive(Debug, thiserror::Error)]
pub enum SyntaxFault {
    #[error("it has NUL bytes, as UTF-16 without a byte-order mark does; save it as UTF-8")]
    NulInName,
    #[error("unbalanced quotes")]
    UnbalancedQuotes,
    #[error("its lines end with CR alone; save it with LF or CRLF")]
    CarriageReturns,
}

#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    Input,
    CommandLine,
}

impl Source {
    pub fn whole(&self) -> Place {
        Place { source: self.clone(), number: None }
    }

    /// A line, or an argument of the command line, counted from 0.
    pub fn at(&self, index: usize) -> Place {
        Place { source: self.clone(), number: Some(index + 1) }
    }
}

#[derive(Clone, Debug)]
pub struct Place {
    pub source: Source,
    number: Option<usize>,
}

impl Place {
    fn error(&self, fault: SyntaxFault) -> SyntaxError {
        SyntaxError { place: self.clone(), fault }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, unit) = match &self.source {
            Source::File(path) => (path.to_string_lossy(), "line"),
            Source::Input => ("standard input".into(), "line"),
            Source::CommandLine => ("command line".into(), "argument"),
        };
        match self.number {
            Some(number) => write!(formatter, "{name}, {unit} {number}"),
            None => formatter.write_str(&name),
        }
    }
}

pub struct Directive {
    pub place: Place,
    /// In lower case.
    pub name: Vec<u8>,
    pub values: Vec<Vec<u8>>,
}

impl Directive {
    /// Gives `None` for a blank line.
    pub fn parse(line: &[u8], place: Place) -> Result<Option<Self>, SyntaxError> {
        let words =
            resp::split_words(line).ok_or_else(|| place.error(SyntaxFault::UnbalancedQuotes))?;
        let mut words = words.into_iter();
        let name = words.next().map(|name| name.to_ascii_lowercase());
        Ok(name.map(|name| Self { place, name, values: words.collect() }))
    }
}

/// Comments are skipped undecoded, so they may be in any encoding that keeps ASCII's newline.
pub fn parse_file(text: &[u8], source: &Source) -> Result<Vec<Directive>, SyntaxError> {
    // It would be one line, and if that began with a comment, even the password would be passed over.
    if !text.trim_ascii().contains(&b'\n') && text.trim_ascii().contains(&b'\r') {
        return Err(source.whole().error(SyntaxFault::CarriageReturns));
    }
    let mut directives = Vec::new();
    for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
        let line = line.trim_ascii();
        if line.starts_with(b"#") {
            continue;
        }
        if line.iter().take_while(|byte| !byte.is_ascii_whitespace()).any(|&byte| byte == 0) {
            return Err(source.at(index).error(SyntaxFault::NulInName));
        }
        directives.extend(Directive::parse(line, source.at(index))?);
    }
    Ok(directives)
}

#[test]
fn lines_that_end_with_cr_alone_are_refused_and_not_taken_for_one_comment() {
    let count = |text: &[u8]| parse_file(text, &Source::Input).map(|all| all.len());
    let refusal = count(b"# a server\rrequirepass secret\r").unwrap_err();
    assert!(matches!(refusal.fault, SyntaxFault::CarriageReturns));
    assert_eq!(count(b"# a server\r\nrequirepass secret\r\n").unwrap(), 1);
    assert_eq!(count(b"requirepass secret\r").unwrap(), 1);
}
