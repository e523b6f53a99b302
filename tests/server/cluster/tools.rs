//! `--cluster` of redis-cli and of valkey-cli.

use std::io::Write;

use super::*;
use crate::support::peer_program;

#[track_caller]
fn run(program: &str, args: &str) -> String {
    let mut cli = peer_program(program);
    cli.arg("--cluster").args(args.split(' ')).arg("--cluster-yes");
    // Some questions are asked all the same.
    let (answers, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&b"yes\n".repeat(3)).unwrap();
    drop(writer);
    let output = cli.stdin(answers).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{args}: {said}");
    said
}

fn makes_grows_mends_and_shrinks_a_cluster(program: &str) {
    let nodes = start(5, PATIENT);
    let at = |index: usize| nodes[index].address.to_string();
    let run = |args: String| run(program, &args);
    run(format!("create {} {} {}", at(0), at(1), at(2)));
    settle(&nodes[..3]);
    let tag =
        (0..).find(|tag| nodes[0].client().call(&format!("CLUSTER KEYSLOT {tag}")).integer() < 9);
    let tag = tag.unwrap();
    nodes[0].client().pipeline((0..50).map(|key| format!("SET {{{tag}}}{key} v")));
    run(format!("add-node {} {}", at(3), at(0)));
    settle(&nodes[..4]);
    let (from, to) = (&nodes[0].id, &nodes[3].id);
    run(format!("reshard {} --cluster-from {from} --cluster-to {to} --cluster-slots 9", at(0)));
    nodes[3].check("DBSIZE -> 50");
    nodes[1].check(&format!("CLUSTER SETSLOT 3300 IMPORTING {} -> OK", nodes[0].id));
    nodes[0].check(&format!("SET b 1\nCLUSTER SETSLOT 3300 MIGRATING {} -> OK", nodes[1].id));
    run(format!("fix {}", at(0)));
    nodes[1].check(r#"GET b -> "1""#);
    run(format!("rebalance {} --cluster-weight {}=0", at(0), nodes[3].id));
    run(format!("del-node {} {}", at(0), nodes[3].id));
    settle(&nodes[..3]);
    run(format!("check {}", at(1)));
    assert!(run(format!("info {}", at(1))).contains("51 keys in 3"));
    assert_eq!(run(format!("call {} ECHO hello", at(1))).matches(": hello").count(), 3);
    run(format!("set-timeout {} 70000", at(1)));
    nodes[2].check(r#"CONFIG GET cluster-node-timeout -> [..., "70000"]"#);
    let role = if program == "redis-cli" {
        "--cluster-slave --cluster-master-id"
    } else {
        "--cluster-replica --cluster-primary-id"
    };
    run(format!("add-node {} {} {role} {}", at(4), at(0), nodes[1].id));
    wait_until(|| nodes[4].client().call("DBSIZE") == nodes[1].client().call("DBSIZE"));
}

#[test]
#[ignore = "needs Redis"]
fn redis_cli_makes_grows_mends_and_shrinks_a_cluster() {
    makes_grows_mends_and_shrinks_a_cluster("redis-cli");
}

#[test]
#[ignore = "needs Valkey"]
fn valkey_cli_makes_grows_mends_and_shrinks_a_cluster() {
    makes_grows_mends_and_shrinks_a_cluster("valkey-cli");
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn fix_keeps_the_keys_that_two_nodes_have_in_a_slot() {
    for program in ["redis-cli", "valkey-cli"] {
        let nodes = cluster(2, 2, PATIENT);
        let (ip, port) = (nodes[1].address.ip(), nodes[1].address.port());
        fill(&nodes[0], 3);
        // What is left of a move that was given up, on one side or on both, or whose slot was dropped.
        for damage in [
            vec![(0, "SETSLOT 3300 STABLE")],
            vec![(1, "SETSLOT 3300 STABLE")],
            vec![(1, "SETSLOT 3300 STABLE"), (0, "DELSLOTS 3300 1 2 3")],
        ] {
            if successor(&nodes).id != nodes[0].id {
                reshard(&nodes[1], &nodes[0]);
            }
            nodes[1].check(&format!("CLUSTER SETSLOT 3300 IMPORTING {} -> OK", nodes[0].id));
            nodes[0].check(&format!("CLUSTER SETSLOT 3300 MIGRATING {} -> OK", nodes[1].id));
            nodes[0].check(&format!("MIGRATE {ip} {port} {{b}}1 0 60000 -> OK"));
            for (at, command) in &damage {
                nodes[*at].check(&format!("CLUSTER {command} -> OK"));
            }
            run(program, &format!("fix {}", nodes[0].address));
            settle(&nodes);
            let kept = successor(&nodes).client().call("MGET {b}0 {b}1 {b}2").to_string();
            assert_eq!(kept, r#"["0", "1", "2"]"#, "{program} after {damage:?}");
        }
    }
}
