//! HOTKEYS.

use crate::support::{TestServer, check, wait_until};

#[test]
fn the_busiest_keys_of_all_clients_are_reported() {
    let server = TestServer::with("--io-threads 2");
    let (mut admin, mut clients) = (server.client(), [server.client(), server.client()]);
    clients[0].call("SET before 1");
    admin.check("HOTKEYS GET -> nil\nHOTKEYS START METRICS 2 CPU NET COUNT 2 -> OK");
    for client in &mut clients {
        client.pipeline(vec!["GET hot"; 50]);
        client.check("MULTI\nMGET warm w\nEXEC\nGET warm\nEVAL \"redis.call('GET', 'x')\" 0");
    }
    admin.check(
        r##"
        HOTKEYS START METRICS 1 CPU -> -ERR hotkey tracking session already in progress
        HOTKEYS RESET -> -ERR hotkey tracking session in progress, stop tracking first
        INFO hotkeys -> "# Hotkeys\r\nhotkeys-tracking-active:1\r\n"
        HOTKEYS STOP -> OK
        HOTKEYS STOP -> nil
        GET hot
        HOTKEYS GET -> [["tracking-active", 0, "sample-ratio", 1, "selected-slots", [[0, 16383]], ..., "by-cpu-time-us", [...], "by-net-bytes", ["hot", 2700, "warm", 100]]]
        HOTKEYS RESET -> OK
        HOTKEYS GET -> nil
        "##,
    );
}

#[test]
fn tracking_ends_by_itself() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("HOTKEYS START METRICS 1 NET DURATION 1 SAMPLE 3 -> OK");
    wait_until(|| client.info("hotkeys-tracking-active") == "0");
    client.check("HOTKEYS START METRICS 1 NET -> OK");
}

#[test]
fn bad_options_start_nothing() {
    check(
        "
        HOTKEYS START COUNT 5 -> -ERR METRICS parameter is required
        HOTKEYS START METRICS 2 CPU CPU -> -ERR METRICS CPU defined more than once!
        HOTKEYS START METRICS 1 CPU COUNT 65 -> -ERR COUNT must be between 1 and 64
        HOTKEYS START METRICS 1 CPU SLOTS 1 5 -> -ERR SLOTS parameter cannot be used in non-cluster mode
        HOTKEYS GET -> nil
        ",
    );
}
