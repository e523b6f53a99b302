use bytes::Bytes;
use russet_resp::{Double, Protocol, Reply};

fn text(mut reply: Reply) -> String {
    let (len, mut bytes) = (reply.len(), Vec::new());
    reply.drain(|piece| bytes.extend(piece));
    assert_eq!(bytes.len(), len);
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_late_header_and_shared_values_keep_their_order() {
    let mut inner = Reply::new(Protocol::Resp3);
    let mark = inner.mark();
    inner.bulk_shared(Bytes::from("big"));
    inner.integer(-120);
    inner.insert(mark, |reply| reply.map(1));
    let mark = inner.mark();
    inner.bulk_shared(Bytes::from("dropped"));
    inner.truncate(mark);
    let mut outer = Reply::default();
    outer.error("ERR a\r\nb");
    outer.append(&mut inner);
    assert_eq!(text(outer), "-ERR a  b\r\n%1\r\n$3\r\nbig\r\n:-120\r\n");
}

#[test]
fn a_reply_stops_growing_at_its_limit() {
    let mut reply = Reply::default();
    reply.set_limit(Some(1000));
    (0..1000).for_each(|_| reply.bulk("0123456789"));
    assert!(reply.overflowed() && reply.len() < 2100);
}

#[test]
fn doubles_print_as_redis_prints_them() {
    let cases = "0 -0 3 -1.5 0.1 inf -inf 1e+30 1e-7 0.000001 0.001234567 1.234567e-4 1234.5678901 \
                 1.23456789012e+4 4611686018427387904 1e+19 12345678901234567000 5e-324";
    for case in cases.split_whitespace() {
        assert_eq!(str::from_utf8(Double::new(case.parse().unwrap()).as_ref()), Ok(case));
    }
}
