//! How values of several words are read and printed.

use super::format::{Format, Parsed, WRONG_ARITY, invalid, parse_number, parse_size};

pub(super) fn words(text: &[u8]) -> Vec<&[u8]> {
    if text.is_empty() { Vec::new() } else { text.split(|&byte| byte == b' ').collect() }
}

/// A list as the words of a line, on which an empty list is one empty word.
pub(super) fn line(text: &[u8]) -> Vec<Vec<u8>> {
    text.split(|&byte| byte == b' ').map(Vec::from).collect()
}

fn joined(words: impl IntoIterator<Item = String>) -> Vec<u8> {
    words.into_iter().collect::<Vec<_>>().join(" ").into()
}

pub(super) struct Addresses;

impl Format<Vec<String>> for Addresses {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Vec<String>) -> Parsed<()> {
        if text.iter().any(|byte| byte.is_ascii_control() || b"\"'".contains(byte)) {
            return Err(invalid("an address cannot hold quotes or control characters"));
        }
        let mut addresses = words(text);
        addresses.retain(|address| !address.is_empty());
        if addresses.len() > 16 {
            return Err(invalid("Too many bind addresses specified."));
        }
        *value = addresses.into_iter().map(super::lossy).collect();
        Ok(())
    }

    fn print(&self, value: &Vec<String>) -> Vec<u8> {
        value.join(" ").into()
    }

    fn describe(&self) -> String {
        "up to 16 addresses".into()
    }
}

/// Pairs of seconds and changes.
pub(super) struct SavePoints;

impl Format<Vec<(u64, u64)>> for SavePoints {
    const MAY_BE_EMPTY: bool = true;
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Vec<(u64, u64)>) -> Parsed<()> {
        let point = |pair: &[&[u8]]| match pair {
            [seconds, changes] => {
                Some((parse_number(seconds).filter(|&n| n > 0)?, parse_number(changes)?))
            }
            _ => None,
        };
        let points: Option<_> = words(text).chunks(2).map(point).collect();
        *value = points.ok_or(invalid("Invalid save parameters"))?;
        Ok(())
    }

    fn print(&self, value: &Vec<(u64, u64)>) -> Vec<u8> {
        joined(value.iter().map(|(seconds, changes)| format!("{seconds} {changes}")))
    }

    fn print_lines(&self, value: &Vec<(u64, u64)>) -> Lines {
        let point = |&point: &(u64, u64)| line(&self.print(&vec![point]));
        if value.is_empty() { vec![line(b"")] } else { value.iter().map(point).collect() }
    }

    fn describe(&self) -> String {
        "pairs of seconds and changes".into()
    }
}

/// A client is closed when its unsent replies reach `hard` bytes, or stay above `soft` bytes for
/// `soft_seconds`. A size of 0 is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputBufferLimit {
    pub hard: usize,
    pub soft: usize,
    pub soft_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputBufferLimits {
    pub normal: OutputBufferLimit,
    pub replica: OutputBufferLimit,
    pub pubsub: OutputBufferLimit,
}

impl OutputBufferLimits {
    /// The limit of a client that is not a replica.
    pub fn of(&self, subscribed: bool) -> OutputBufferLimit {
        if subscribed { self.pubsub } else { self.normal }
    }
}

impl Default for OutputBufferLimits {
    fn default() -> Self {
        Self {
            normal: OutputBufferLimit { hard: 0, soft: 0, soft_seconds: 0 },
            replica: OutputBufferLimit { hard: 256 << 20, soft: 64 << 20, soft_seconds: 60 },
            pubsub: OutputBufferLimit { hard: 32 << 20, soft: 8 << 20, soft_seconds: 60 },
        }
    }
}

/// Classes that the text does not name keep their limits.
pub(super) struct LimitsByClass;

impl Format<OutputBufferLimits> for LimitsByClass {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut OutputBufferLimits) -> Parsed<()> {
        let words = words(text);
        let (groups, []) = words.as_chunks() else {
            return Err(invalid("Wrong number of arguments in buffer limit configuration."));
        };
        for [class, hard, soft, soft_seconds] in groups {
            let limit = match &class.to_ascii_lowercase()[..] {
                b"normal" => &mut value.normal,
                b"replica" | b"slave" => &mut value.replica,
                b"pubsub" => &mut value.pubsub,
                _ => {
                    return Err(invalid(
                        "Invalid client class specified in buffer limit configuration.",
                    ));
                }
            };
            *limit = parse_limit(hard, soft, soft_seconds).ok_or(invalid(
                "Error in hard, soft or soft_seconds setting in buffer limit configuration.",
            ))?;
        }
        Ok(())
    }

    fn print(&self, value: &OutputBufferLimits) -> Vec<u8> {
        let classes =
            [("normal", value.normal), ("slave", value.replica), ("pubsub", value.pubsub)];
        joined(classes.map(|(class, OutputBufferLimit { hard, soft, soft_seconds })| {
            format!("{class} {hard} {soft} {soft_seconds}")
        }))
    }

    fn print_lines(&self, value: &OutputBufferLimits) -> Lines {
        let mut lines: Lines = line(&self.print(value)).chunks(4).map(Vec::from).collect();
        lines[1][0] = "replica".into();
        lines
    }

    fn describe(&self) -> String {
        "class, hard size, soft size, seconds".into()
    }
}

fn parse_limit(hard: &[u8], soft: &[u8], soft_seconds: &[u8]) -> Option<OutputBufferLimit> {
    Some(OutputBufferLimit {
        hard: parse_size(hard)?.try_into().ok()?,
        soft: parse_size(soft)?.try_into().ok()?,
        soft_seconds: parse_number(soft_seconds)?,
    })
}

pub(super) struct HostAndPort;

impl Format<Option<(String, u16)>> for HostAndPort {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Option<(String, u16)>) -> Parsed<()> {
        let [host, port] = words(text)[..] else { return Err(invalid(WRONG_ARITY)) };
        *value = if text.eq_ignore_ascii_case(b"no one") {
            None
        } else {
            Some((super::lossy(host), parse_number(port).ok_or(invalid("Invalid master port"))?))
        };
        Ok(())
    }

    fn print(&self, value: &Option<(String, u16)>) -> Vec<u8> {
        joined(value.iter().map(|(host, port)| format!("{host} {port}")))
    }

    fn print_lines(&self, value: &Option<(String, u16)>) -> Lines {
        value
            .iter()
            .map(|(host, port)| vec![host.clone().into(), port.to_string().into()])
            .collect()
    }

    fn describe(&self) -> String {
        "host and port, or `no one`".into()
    }
}

pub(super) struct Percentiles;

impl Format<Vec<f64>> for Percentiles {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Vec<f64>) -> Parsed<()> {
        let percentile = |word| match parse_number::<f64>(word).filter(|n| !n.is_nan()) {
            Some(number @ 0.0..=100.0) => Ok(number),
            Some(_) => Err(invalid(
                "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]",
            )),
            None => Err(invalid("Invalid latency-tracking-info-percentiles parameters")),
        };
        *value = words(text).into_iter().map(percentile).collect::<Parsed<_>>()?;
        Ok(())
    }

    fn print(&self, value: &Vec<f64>) -> Vec<u8> {
        joined(value.iter().map(|number| {
            format!("{number:.6}").trim_end_matches('0').trim_end_matches('.').to_owned()
        }))
    }

    fn print_lines(&self, value: &Vec<f64>) -> Lines {
        vec![line(&joined(value.iter().map(f64::to_string)))]
    }

    fn describe(&self) -> String {
        "numbers, 0 to 100".into()
    }
}

pub(super) struct OomScores;

impl Format<[i16; 3]> for OomScores {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut [i16; 3]) -> Parsed<()> {
        let words: [&[u8]; 3] = words(text).try_into().map_err(|_| invalid(WRONG_ARITY))?;
        for (score, word) in value.iter_mut().zip(words) {
            *score = parse_number(word).filter(|n| (-2000..=2000).contains(n)).ok_or(invalid(
                "Invalid oom-score-adj-values, elements must be between -2000 and 2000.",
            ))?;
        }
        Ok(())
    }

    fn print(&self, value: &[i16; 3]) -> Vec<u8> {
        joined(value.map(|score| score.to_string()))
    }

    fn describe(&self) -> String {
        "three of -2000 to 2000".into()
    }
}

/// The words of each line that a directive appeared on.
pub type Lines = Vec<Vec<Vec<u8>>>;

/// A directive of which every line counts, not only the last.
pub(super) struct Repeated;

impl Format<Lines> for Repeated {
    fn parse(&self, text: &[u8], value: &mut Lines) -> Parsed<()> {
        self.parse_line(&[text.to_vec()], value)
    }

    fn parse_line(&self, words: &[Vec<u8>], value: &mut Lines) -> Parsed<()> {
        value.push(words.to_vec());
        Ok(())
    }

    fn print(&self, value: &Lines) -> Vec<u8> {
        value.iter().flat_map(|words| words.join(&b' ').into_iter().chain([b'\n'])).collect()
    }

    fn print_lines(&self, value: &Lines) -> Lines {
        value.clone()
    }

    fn describe(&self) -> String {
        "words; every line counts".into()
    }
}
