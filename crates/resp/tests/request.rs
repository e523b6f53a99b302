use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use russet_resp::{Limits, MAX_LINE, Parsed, Parser, ProtocolError, Words};

type Request = Vec<Vec<u8>>;
const LIMITS: Limits = Limits { max_bulk: 1 << 20, authenticated: true };

/// Feeds `input` in pieces of the given sizes, then the rest.
fn parse(input: &[u8], pieces: &[usize], limits: Limits) -> (Vec<Request>, Option<ProtocolError>) {
    let (mut parser, mut requests, mut start, mut end) = (Parser::default(), vec![], 0, 0);
    for piece in pieces.iter().chain([&input.len()]) {
        end = input.len().min(end + piece);
        loop {
            let mut words = Words::new();
            let (used, request) = match parser.parse(&input[start..end], limits, &mut words) {
                Ok(Parsed::Borrowed(used)) => (used, words.iter().map(|w| w.to_vec()).collect()),
                Ok(Parsed::Unquoted(used, request)) => (used, request),
                Ok(Parsed::Incomplete) => {
                    assert!(words.is_empty());
                    break;
                }
                Err(error) => return (requests, Some(error)),
            };
            start += used;
            requests.push(request);
        }
    }
    (requests, None)
}

fn encode(request: &Request, inline: bool) -> Vec<u8> {
    let mut bytes = if inline { vec![] } else { format!("*{}\r\n", request.len()).into_bytes() };
    for word in request {
        if inline {
            let escaped: String = word.iter().map(|byte| format!("\\x{byte:02x}")).collect();
            bytes.extend(format!("\"{escaped}\" ").bytes());
        } else {
            bytes.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
        }
    }
    bytes.extend(inline.then_some(b'\n'));
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn requests_survive_any_split(
        requests in vec((vec(vec(any::<u8>(), 0..120), 0..12), any::<bool>()), 0..5),
        pieces in vec(0..9_usize, 0..400),
    ) {
        let input: Vec<u8> = requests.iter().flat_map(|(words, inline)| encode(words, *inline)).collect();
        let expected = requests.into_iter().map(|(words, _)| words).collect();
        prop_assert_eq!(parse(&input, &pieces, LIMITS), (expected, None));
    }

    #[test]
    fn broken_input_reads_the_same_however_it_is_split(
        input in "(\\*[0-3]\r\n|\\$[0-2]\r\n|\r\n|[-*$\"a01 \r\n]){0,30}",
        pieces in vec(0..4_usize, 0..60),
    ) {
        prop_assert_eq!(parse(input.as_bytes(), &pieces, LIMITS), parse(input.as_bytes(), &[], LIMITS));
    }
}

#[test]
fn each_fault_has_its_error() {
    let long = "1".repeat(MAX_LINE + 1);
    for (input, error) in [
        ("*x\r\n", ProtocolError::InvalidCount),
        ("*2147483648\r\n", ProtocolError::InvalidCount),
        ("*01\r\n", ProtocolError::InvalidCount),
        ("*1\r\n$-1\r\n", ProtocolError::InvalidLength),
        ("*1\r\n$1048577\r\n", ProtocolError::InvalidLength),
        ("*1\r\n:1\r\n", ProtocolError::NotBulk(b':')),
        ("get \"a\r\n", ProtocolError::UnbalancedQuotes),
        (&long, ProtocolError::LongInline),
        (&format!("*{long}"), ProtocolError::LongCountLine),
        (&format!("*1\r\n${long}"), ProtocolError::LongLengthLine),
    ] {
        assert_eq!(parse(input.as_bytes(), &[], LIMITS).1, Some(error), "{input:.20}");
    }
    let stranger = Limits { authenticated: false, ..LIMITS };
    assert_eq!(parse(b"*11\r\n", &[], stranger).1, Some(ProtocolError::CountBeforeAuth));
    assert_eq!(parse(b"*1\r\n$16385\r\n", &[], stranger).1, Some(ProtocolError::LengthBeforeAuth));
}

#[test]
fn the_awaited_word_is_known_once_its_length_has_come() {
    let input = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1000\r\nvvv";
    let awaited = |len: usize| {
        let mut parser = Parser::default();
        assert_eq!(parser.parse(&input[..len], LIMITS, &mut Words::new()), Ok(Parsed::Incomplete));
        parser.awaited_word(&input[..len], LIMITS)
    };
    let known = Some(27..1027);
    assert_eq!([0, 3, 20, 26, 27, 30].map(awaited), [None, None, None, None, known.clone(), known]);
}
