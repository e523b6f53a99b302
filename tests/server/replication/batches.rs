//! A replica that has fallen behind applies its stream in batches, on all workers.

use super::{catch_up, replica_of, server};

#[test]
fn readers_see_whole_transactions_and_the_files_get_every_command() {
    let primary = server("");
    let replica = replica_of(primary.address(), "--io-threads 4 --appendonly yes");
    let chained = replica_of(replica.address(), "");
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.check("MSET left 0 right 0");
    catch_up(&mut writer, &mut reader);
    reader.wait_for_jobs();

    reader.check("CLIENT PAUSE 60000 WRITE");
    for round in 0..40 {
        let commands = (0..400).flat_map(|number| {
            [
                "MULTI".into(),
                "INCR left".into(),
                format!("HINCRBY hash:{number} field {round}"),
                "INCR right".into(),
                "EXEC".into(),
                "SELECT 1".into(),
                format!("RPUSH list:{} {round}:{number}", number % 50),
                "SELECT 0".into(),
            ]
        });
        writer.pipeline(commands);
        // These need more than one share, and so end a batch.
        if round % 8 == 7 {
            writer.check("RENAME hash:1 moved\nMSET a 1 b 2 c 3 d 4 e 5\nSWAPDB 1 2");
        }
    }
    reader.check("CLIENT UNPAUSE");
    loop {
        let [left, right] = &reader.call("MGET left right").items()[..] else { unreachable!() };
        assert_eq!(left.text(), right.text());
        if left.text() == "16000" {
            break;
        }
    }

    let digest = writer.call("DEBUG DIGEST").text();
    for copy in [&replica, &chained] {
        let mut client = copy.client();
        catch_up(&mut writer, &mut client);
        assert_eq!(client.call("DEBUG DIGEST").text(), digest);
        assert_eq!(client.call("DBSIZE").integer(), writer.call("DBSIZE").integer());
    }
    assert_eq!(writer.info("sync_full"), "1");
    reader.check("DEBUG LOADAOF");
    assert_eq!(reader.call("DEBUG DIGEST").text(), digest);
}
