//! Hashes with many fields that are due and that the timer has yet to remove.

use crate::replication::{catch_up, replica_of, server};
use crate::support::{Client, wait_until};

const DUE: usize = 1000;

/// Makes `h` with two fields that last, and `gone` with none.
fn fill(client: &mut Client) {
    let names = (0..DUE).map(|name| name.to_string()).collect::<Vec<_>>().join(" ");
    let pairs = names.replace(' ', " v ") + " v";
    client.check(&format!(
        "DEBUG SET-ACTIVE-EXPIRE 0
        MULTI
        HSET h live 1 timed 2 {pairs}
        HSET gone {pairs}
        HEXPIRE h 100000 FIELDS 1 timed
        HPEXPIRE h 1 FIELDS {DUE} {names}
        HPEXPIRE gone 1 FIELDS {DUE} {names}
        EXEC"
    ));
    wait_until(|| client.call("HEXISTS h 0").integer() == 0);
}

fn sees_only_what_lasts(client: &mut Client) {
    client.check(
        r#"
        HMGET h live timed 7 -> ["1", "2", nil]
        HLEN h -> 2
        HSTRLEN h 7 -> 0
        HTTL h FIELDS 2 7 live -> [-2, -1]
        "#,
    );
    for command in ["HKEYS h", "HRANDFIELD h 10"] {
        assert_eq!(client.call(command).sorted(), ["live", "timed"], "{command}");
    }
    let scanned = client.call("HSCAN h 0 COUNT 100000 NOVALUES").items().remove(1);
    assert_eq!(scanned.sorted(), ["live", "timed"]);
    let picked = client.call("HRANDFIELD h -50").sorted();
    assert!(picked.len() == 50 && picked.iter().all(|name| name == "live" || name == "timed"));
    client.check("EXISTS gone -> 0\nHLEN gone -> 0");
}

#[test]
fn a_read_hides_them_and_a_write_removes_only_those_that_it_names() {
    let primary = server("--appendonly yes");
    let replica = replica_of(primary.address(), "");
    let (mut first, mut second) = (primary.client(), replica.client());
    fill(&mut first);
    catch_up(&mut first, &mut second);
    sees_only_what_lasts(&mut second);
    sees_only_what_lasts(&mut first);
    assert_eq!(first.info_number("expired_subkeys"), 0);

    first.check(
        "HSET h 1 new -> 1\nHINCRBY h 2 -5 -> -5\nHDEL h 3 -> 0\nHSETNX h 4 new -> 1\nHLEN h -> 5",
    );
    assert_eq!(first.info_number("expired_subkeys"), 4);
    first.check(
        "MULTI\nHLEN h\nHSET h 5 new\nHLEN h\nCOPY h copy\nHLEN copy\nEXEC -> [5, 1, 6, 1, 6]",
    );
    first.check("DEBUG SET-ACTIVE-EXPIRE 1");
    // The copy has the due fields that no command had named before it was made.
    wait_until(|| first.info_number("expired_subkeys") == 3 * DUE - 5);
    catch_up(&mut first, &mut second);
    let expected = first.fingerprint();
    assert_eq!(second.fingerprint(), expected);
    assert_eq!(primary.restart("--appendonly yes").client().fingerprint(), expected);
}
