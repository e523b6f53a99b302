//! The commands of Redis and of Valkey that start, show and cancel migrations.

use super::*;

#[test]
fn redis_commands_refuse_what_redis_refuses() {
    let nodes = cluster(4, 3, PATIENT);
    nodes[1].check(
        "
        CLUSTER MIGRATION IMPORT 1 2 3 -> -ERR wrong number of arguments for 'cluster|migration' command
        CLUSTER MIGRATION IMPORT a b -> -ERR Invalid or out of range slot
        CLUSTER MIGRATION IMPORT 5 1 -> -ERR start slot number 5 is greater than end slot number 1
        CLUSTER MIGRATION IMPORT 0 10 5 20 -> -ERR Slot 5 specified multiple times
        CLUSTER MIGRATION IMPORT 9000 9001 -> -ERR this node is already the owner of the slot range
        CLUSTER MIGRATION IMPORT 1 2 16000 16001 -> -ERR slots belong to different source nodes
        CLUSTER MIGRATION STATUS ID x -> []
        CLUSTER MIGRATION STATUS ID -> -ERR wrong number of arguments...
        CLUSTER MIGRATION STATUS some -> -ERR unknown argument
        CLUSTER MIGRATION CANCEL ALL -> 0
        CLUSTER MIGRATION START now -> -ERR unknown argument
        ACL SETUSER reader on nopass +@all -@admin
        AUTH reader any
        CLUSTER MIGRATION IMPORT 1 1 -> -NOPERM...
        ",
    );
    nodes[3]
        .check("CLUSTER MIGRATION IMPORT 9000 9000 -> -ERR slot migration not allowed on replica.");
    nodes[1].check(&format!(
        "
        CLUSTER SETSLOT 20 IMPORTING {} -> OK
        CLUSTER MIGRATION IMPORT 20 20 -> -ERR all slot states must be STABLE to start a slot migration task.
        CLUSTER DELSLOTS 50 -> OK
        CLUSTER MIGRATION IMPORT 50 50 -> -ERR slot has no owner: 50
        ",
        nodes[0].id
    ));
}

#[test]
fn migrations_wait_for_each_other_and_can_be_canceled_on_either_side() {
    let nodes = cluster(2, 2, &format!("{PATIENT} --cluster-slot-migration-max-archived-tasks 3"));
    let [source, target] = &nodes[..] else { unreachable!() };
    fill(source, 10);
    target.check(HOLD);
    let ids = ["0 10 11 20 3300 3300", "21 21", "22 22"].map(|ranges| import(target, ranges));
    target.check("CLUSTER MIGRATION IMPORT 20 21 -> -ERR slot 20 is migrating already");
    wait_until(|| status(source, &ids[2]).get("state").is_some_and(|it| it == "none"));
    wait_until(|| status(source, &ids[0])["state"] == "send-bulk-and-stream");
    assert_eq!(source.fact("slot_migration_active_tasks"), "3");
    source.check(&format!("CLUSTER MIGRATION CANCEL ID {} -> 1", ids[1]));
    target.check(RESUME);
    assert_eq!(ending(target, &ids[1]), "canceled Cancelled due to user request");
    assert_eq!([0, 2].map(|at| ending(source, &ids[at])), ["completed"; 2]);

    let shown = status(source, &ids[0]);
    assert_eq!([&shown["slots"], &shown["operation"]], ["0-20 3300-3300", "migrate"]);
    assert_eq!([&shown["source"], &shown["dest"]], [&source.id, &target.id]);
    let times =
        ["create_time", "start_time", "end_time"].map(|it| shown[it].parse::<u64>().unwrap());
    assert!(times.is_sorted(), "{shown:?}");
    assert_eq!(status(target, &ids[0])["operation"], "import");
    assert_eq!(source.sees(source)[8..], ["21", "23-3299", "3301-8191"]);

    target.check(HOLD);
    import(target, "30 30");
    target.check("CLUSTER MIGRATION CANCEL ALL -> 1");
    import(target, "30 30");
    assert!(status(target, &ids[0]).is_empty() && !status(target, &ids[1]).is_empty());
}

#[test]
fn valkey_commands_send_slots_to_several_nodes() {
    let nodes = cluster(3, 3, PATIENT);
    let [me, second, third] = [0, 1, 2].map(|at| &nodes[at].id);
    fill(&nodes[0], 10);
    nodes[1].check(HOLD);
    nodes[0].check(&format!(
        "
        CLUSTER MIGRATESLOTS SLOTSRANGE 1 2 -> -ERR syntax error
        CLUSTER MIGRATESLOTS SLOTSRANGE 1 NODE {second} -> -ERR Invalid or out of range slot
        CLUSTER MIGRATESLOTS SLOTSRANGE 5 1 NODE {second} -> -ERR Start slot number 5 is greater than end slot number 1.
        CLUSTER MIGRATESLOTS SLOTSRANGE 9000 9001 NODE {second} -> -ERR Slots are not served by this node.
        CLUSTER MIGRATESLOTS SLOTSRANGE 1 2 NODE x -> -ERR Invalid node name: x
        CLUSTER MIGRATESLOTS SLOTSRANGE 1 2 NODE {me} -> -ERR Target node can not be this node.
        CLUSTER MIGRATESLOTS SLOTSRANGE 1 5 3 7 NODE {second} -> -ERR Slot range 3-7 overlaps with previous range 1-5.
        CLUSTER MIGRATESLOTS SLOTSRANGE 1 2 NODE {second} x -> -ERR syntax error
        CLUSTER MIGRATESLOTS SLOTSRANGE 1 5 NODE {second} SLOTSRANGE 4 8 NODE {third} -> -ERR Slot ranges in migrations overlap
        CLUSTER CANCELSLOTMIGRATIONS -> -ERR No migrations ongoing
        CLUSTER MIGRATESLOTS SLOTSRANGE 1 2 NODE {second} -> OK
        CLUSTER MIGRATESLOTS SLOTSRANGE 2 4 NODE {third} -> -ERR I am already migrating slot 2.
        CLUSTER CANCELSLOTMIGRATIONS -> OK
        "
    ));
    nodes[1].check(RESUME);
    nodes[0].check(&format!(
        "CLUSTER MIGRATESLOTS SLOTSRANGE 1 2 NODE {second} SLOTSRANGE 5 6 3300 3300 NODE {third} -> OK"
    ));
    nodes[2].wait_for("GET {b}7", "\"7\"");
    let listed = |node: &Node| {
        let all = node.client().call("CLUSTER GETSLOTMIGRATIONS").items().into_iter().map(fields);
        Vec::from_iter(
            all.map(|it| format!("{} {} {}", it["operation"], it["slot_ranges"], it["state"])),
        )
    };
    let exports = ["EXPORT 5-6 3300-3300 success", "EXPORT 1-2 success", "EXPORT 1-2 cancelled"];
    wait_until(|| listed(&nodes[0]) == exports);
    assert_eq!(listed(&nodes[2]), ["IMPORT 5-6 3300-3300 success"]);
}
