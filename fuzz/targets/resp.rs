//! Requests mean the same whether they arrive whole or in pieces, and after being written again.
//! A word that was awaited comes where the parser said it would.
#![no_main]

use std::{ops::Range, ptr};

use resp::{Limits, Parsed, Parser, ProtocolError, Reply, Words};

type Request = Vec<Vec<u8>>;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, input @ ..] = data else { return };
    let limits = Limits { max_bulk: 1 << 20, authenticated: choice & 1 == 0 };
    let whole = parse(input, input.len(), limits);
    assert_eq!(whole, parse(input, usize::from(choice >> 1) + 1, limits));

    let mut again = Reply::default();
    whole.0.iter().for_each(|request| again.bulks(request));
    let bytes = again.contiguous().unwrap();
    let trusted = Limits { authenticated: true, ..limits };
    assert_eq!(parse(bytes, bytes.len(), trusted), (whole.0, None));
});

fn parse(input: &[u8], piece: usize, limits: Limits) -> (Vec<Request>, Option<ProtocolError>) {
    let (mut parser, mut requests, mut used, mut arrived) = (Parser::default(), Vec::new(), 0, 0);
    let mut foretold: Vec<Range<usize>> = Vec::new();
    loop {
        let (unread, mut words) = (&input[used..arrived], Words::new());
        let (size, request) = match parser.parse(unread, limits, &mut words) {
            Ok(Parsed::Borrowed(size)) => {
                for place in foretold.drain(..) {
                    assert!(words.iter().any(|word| ptr::eq(*word, &unread[place.clone()])));
                }
                (size, words.iter().map(|it| it.to_vec()).collect())
            }
            Ok(Parsed::Unquoted(size, words)) => (size, words),
            Ok(Parsed::Incomplete) if arrived < input.len() => {
                foretold.extend(parser.awaited_word(unread, limits));
                arrived = input.len().min(arrived + piece);
                continue;
            }
            outcome => return (requests, outcome.err()),
        };
        used += size;
        requests.push(request);
    }
}
