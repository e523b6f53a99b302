//! Every command, with arguments that make no sense.

use crate::support::{Generator, TestServer};

#[test]
fn no_arguments_make_a_command_panic_or_touch_an_undeclared_key() {
    let server = TestServer::with("--proto-max-bulk-len 1mb");
    let mut client = server.client();
    let mut generator = Generator::of_everything(&mut client, 1);
    for _ in 0..150 {
        generator.populate(&mut client);
        for _ in 0..200 {
            let command = generator.garbled();
            let reply = generator.run(&mut client, &command);
            assert!(!reply.contains("did not declare"), "{command:?}");
        }
    }
}
