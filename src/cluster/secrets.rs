//! What a node must know to join through the bus.

use cluster::Secrets;
use engine::Engine;

/// How many passwords of users count.
const MAX_USER_PASSWORDS: usize = 64;

/// Whoever could log in here and send CLUSTER MEET may also join through the bus. Of the users'
/// passwords only the hashes are known, so those are what two nodes prove to each other.
pub fn of(engine: &Engine) -> Secrets {
    let config = engine.config();
    let passwords = [&config.masterauth, &config.requirepass];
    let mut known: Vec<_> = passwords.into_iter().filter(|it| !it.is_empty()).cloned().collect();
    if !config.masterauth.is_empty() {
        known.push(openssl::sha::sha256(&config.masterauth).into());
    }
    let entry = engine.acl.who_may_run(&engine.commands, "cluster|meet", MAX_USER_PASSWORDS);
    known.extend(entry.password_hashes.into_iter().map(Vec::from));
    // Where no password exists, a certificate is all that a peer can be asked for.
    let is_open = known.is_empty() && (entry.is_default_user_open || config.tls_cluster);
    Secrets { known, are_required: !(entry.is_open_to_anyone || is_open) }
}
