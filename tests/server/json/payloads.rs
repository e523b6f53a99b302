//! DUMP and RESTORE.

use crate::support::{Client, Frame, TestServer};

/// Its version, and a checksum that the tests have the server skip.
const FOOTER: &[u8] = b"\x0b\x0012345678";
const TEXT: &[u8] = b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x05";
const CBOR: &[u8] = b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x04\x05";
pub const BAD_DATA: &str = "-ERR Bad data format";

pub fn trusting_client(server: &TestServer) -> Client {
    let mut client = server.client();
    client.check("DEBUG SET-SKIP-CHECKSUM-VALIDATION 1");
    client
}

/// A key's payload, without its footer.
pub fn dump(client: &mut Client, key: &str) -> Vec<u8> {
    let Frame::Bulk(payload) = client.call_words(&["DUMP", key]) else {
        panic!("{key} is missing")
    };
    payload[..payload.len() - FOOTER.len()].to_vec()
}

/// Restores the key `r`, and gives the reply.
pub fn restore(client: &mut Client, payload: &[u8]) -> String {
    let payload = [payload, FOOTER].concat();
    client.call_words(&[&b"RESTORE"[..], b"r", b"0", &payload, b"REPLACE"]).to_string()
}

/// Each cut of a payload is refused. So is each change of a byte, or else `uses` works on `r`.
pub fn check_damage(client: &mut Client, sound: &[u8], uses: &str) {
    let mut refused = 0;
    for at in 0..sound.len() {
        assert!(restore(client, &sound[..at]).starts_with("-ERR"), "{at}");
        for byte in [0, 0x7f, 0x80, 0x81, 0xc3, 0xff, sound[at] ^ 1] {
            let mut payload = sound.to_vec();
            payload[at] = byte;
            match restore(client, &payload).as_str() {
                "OK" if at > 0 => client.check(uses),
                "OK" => {}
                error => refused += usize::from(error.starts_with("-ERR")),
            }
        }
    }
    assert!(refused > sound.len());
}

fn framed(kind: &[u8], content: &[u8]) -> Vec<u8> {
    [kind, b"\x80", &(content.len() as u32).to_be_bytes(), content, b"\0"].concat()
}

#[test]
fn version_3_is_written_and_comes_back() {
    let server = TestServer::start();
    let mut client = trusting_client(&server);
    client.check(r#"JSON.SET d $ '{ "b": [1, 2.0], "a": null }'"#);
    let payload = dump(&mut client, "d");
    assert_eq!(payload, [TEXT, b"\x16", br#"{"b":[1,2.0],"a":null}"#, b"\0"].concat());
    assert_eq!(restore(&mut client, &payload), "OK");
    assert_eq!(client.call("JSON.GET r"), client.call("JSON.GET d"));
    check_damage(&mut client, &payload, "JSON.GET r $..*\nDUMP r");
}

#[test]
fn version_4_is_read() {
    let server = TestServer::start();
    let mut client = trusting_client(&server);
    let payload = framed(CBOR, b"\xa1\x61a\x83\x20\xf6\xd8\x54\x42\x00\x3e");
    assert_eq!(restore(&mut client, &payload), "OK");
    client.check(r#"JSON.GET r a -> "[-1,null,[1.5]]""#);
    check_damage(&mut client, &payload, "JSON.GET r $..*\nDUMP r");
}

#[test]
fn a_payload_past_a_limit_or_with_a_false_length_is_refused() {
    let server = TestServer::start();
    let mut client = trusting_client(&server);
    client.check("JSON.SET r $ 1");
    let huge = |head: &[u8]| framed(CBOR, &[head, &[0x7f; 8]].concat());
    for payload in [
        framed(TEXT, &[[b'['; 128], [b']'; 128]].concat()),
        framed(TEXT, &[b'['; 100_000]),
        framed(CBOR, &[0x81; 100_000]),
        huge(b"\x9b"),
        huge(b"\xbb"),
        huge(b"\x7b"),
        huge(b"\xd8\x40\x5b"),
        [TEXT, b"\x80\x7f\xff\xff\xff1\0"].concat(),
        [TEXT, b"\xc3\x02\x80\x7f\xff\xff\xff\x001\0"].concat(),
    ] {
        assert_eq!(restore(&mut client, &payload), BAD_DATA);
    }
    client.check("JSON.GET r -> \"1\"");
}
