//! Access control for every command that the server lists, in every form that its docs give.

use crate::acl::user;
use crate::support::{Client, Frame, Generator, TestServer};

const OPEN_TO_ALL: [&str; 4] = ["auth", "hello", "quit", "reset"];
/// Stands where the docs put a key.
const KEY: &str = "<key>";
const NO_RIGHT_TO_KEY: &str = "-NOPERM No permissions to access a key";

type Words = Vec<String>;

fn list(frame: Option<&Frame>) -> &[Frame] {
    if let Some(Frame::Many(_, items)) = frame { items } else { &[] }
}

fn field<'a>(map: &'a Frame, name: &str) -> Option<&'a Frame> {
    list(Some(map)).chunks(2).find(|pair| pair[0].text() == name).map(|pair| &pair[1])
}

fn has(flags: Option<&Frame>, flag: &str) -> bool {
    list(flags).iter().any(|it| it.text() == flag)
}

/// The ways to spell some arguments: the shortest, and then with each choice made otherwise.
fn spell_all(arguments: &[Frame], port: u16) -> Vec<Words> {
    let ways: Vec<_> = arguments.iter().map(|argument| spell(argument, port)).collect();
    let shortest: Vec<_> = ways.iter().map(|ways| ways[0].clone()).collect();
    let mut forms = vec![shortest.concat()];
    for (index, ways) in ways.iter().enumerate() {
        let (before, after) = (shortest[..index].concat(), shortest[index + 1..].concat());
        forms.extend(ways[1..].iter().map(|way| [&before[..], way, &after].concat()));
    }
    forms
}

/// What repeats comes twice, and every number is 2, so that counts are right. An address is the
/// server's own.
fn spell(argument: &Frame, port: u16) -> Vec<Words> {
    let text = |name| field(argument, name).map(Frame::text);
    let (children, flags) = (list(field(argument, "arguments")), field(argument, "flags"));
    let word = |word: &str| vec![vec![word.to_owned()]];
    let values = match (&*text("type").unwrap(), &*text("name").unwrap()) {
        ("pure-token", _) => vec![vec![]],
        ("block", _) => spell_all(children, port),
        ("oneof", _) => children.iter().flat_map(|child| spell(child, port)).collect(),
        ("key", _) => word(KEY),
        (_, "host" | "ip") => word("127.0.0.1"),
        (_, "port") => word(&port.to_string()),
        _ => word("2"),
    };
    let token = Vec::from_iter(text("token"));
    let ways = values.into_iter().map(|value| match has(flags, "multiple") {
        true if has(flags, "multiple_token") => [&token[..], &value, &token, &value].concat(),
        true => [&token[..], &value, &value].concat(),
        false => [token.clone(), value].concat(),
    });
    // A script's keys have been counted.
    let is_counted = text("type").unwrap() == "key" && token.is_empty();
    (has(flags, "optional") && !is_counted).then(Vec::new).into_iter().chain(ways).collect()
}

struct Command {
    name: String,
    /// Its entry in COMMAND.
    info: Vec<Frame>,
    forms: Vec<Words>,
}

fn commands(server: &TestServer, client: &mut Client) -> Vec<Command> {
    let (mut found, mut unvisited) = (Vec::new(), client.call("COMMAND").items());
    while let Some(info) = unvisited.pop().map(Frame::items) {
        unvisited.extend_from_slice(list(info.get(9)));
        if !list(info.get(9)).is_empty() && info[1].integer() != -1 {
            continue;
        }
        let name = info[0].text();
        let docs = client.call_words(&["COMMAND", "DOCS", &name]).items().remove(1);
        let forms = spell_all(list(field(&docs, "arguments")), server.address().port());
        let named = |form: Words| name.split('|').map(String::from).chain(form).collect();
        found.push(Command { forms: forms.into_iter().map(named).collect(), name, info });
    }
    assert!(found.len() > 300 && found.iter().any(|it| it.name == "config|get"));
    found
}

#[test]
fn every_command_needs_a_login_and_a_right() {
    let server = TestServer::start();
    let (mut admin, mut powerless) = (server.client(), user(&server, "u", "~* &*"));
    admin.check("CONFIG SET requirepass secret");
    let mut stranger = server.client();
    for Command { name, info, forms } in commands(&server, &mut admin) {
        let is_open = OPEN_TO_ALL.contains(&&*name);
        assert_eq!(has(info.get(2), "no_auth"), is_open, "{name}");
        if is_open {
            let reply = server.client().call_words(&forms[0]).to_string();
            assert!(!reply.contains("Authentication required"), "{name}");
            continue;
        }
        // A longer request is refused before it is read.
        let shortest = &forms[0][..forms[0].len().min(10)];
        let reply = stranger.call_words(shortest).to_string();
        assert!(reply.ends_with("NOAUTH Authentication required."), "{name}: {reply}");
        let reply = powerless.call_words(&forms[0]).to_string();
        let refusal = format!("NOPERM User u has no permissions to run the '{name}' command");
        assert!(reply.ends_with(&refusal), "{name}: {reply}");
    }
}

/// The reply to a command in a transaction that is then dropped, so that it does not run.
fn queued(client: &mut Client, words: &[String]) -> String {
    let request = [Client::encode(&["MULTI"]), Client::encode(words), Client::encode(&["DISCARD"])];
    client.send_bytes(request.concat());
    [(); 3].map(|()| client.read())[1].to_string()
}

#[test]
fn every_key_needs_its_rights() {
    let server = TestServer::start();
    let mut admin = server.client();
    let mut client = user(&server, "u", "+@all &* ~both:* %R~read:* %W~write:*");
    for Command { name, info, forms } in commands(&server, &mut admin) {
        let (mut checked, mut writes) = (0, false);
        for mut words in forms {
            if name == "migrate" && words.contains(&"KEYS".into()) {
                words[3].clear();
            }
            let places: Vec<_> = (0..words.len()).filter(|&at| words[at] == KEY).collect();
            places.iter().for_each(|&at| words[at] = format!("both:{at}"));
            let ask = [vec!["COMMAND".into(), "GETKEYSANDFLAGS".into()], words.clone()].concat();
            let found = admin.call_words(&ask);
            let found = list(Some(&found));
            assert_eq!(found.len(), places.len(), "its docs and its keys differ: {words:?}");
            for at in places {
                let key = found.iter().find(|key| list(Some(key))[0].text() == words[at]);
                let flags = list(key).get(1);
                let needs_read = has(flags, "access");
                let needs_write = ["insert", "update", "delete"].iter().any(|it| has(flags, it));
                let mut words = words.clone();
                for (prefix, is_allowed) in [
                    ("none", false),
                    ("read", !needs_write),
                    ("write", !needs_read),
                    ("both", true),
                ] {
                    words[at] = format!("{prefix}:{at}");
                    let reply = queued(&mut client, &words);
                    assert_eq!(reply != NO_RIGHT_TO_KEY, is_allowed, "{words:?}: {reply}");
                    if !is_allowed {
                        assert_eq!(client.call_words(&words).to_string(), NO_RIGHT_TO_KEY);
                    }
                }
                (checked, writes) = (checked + 1, writes || needs_write);
            }
        }
        let has_keys = list(info.get(8)).iter().any(|it| !has(field(it, "flags"), "not_key"));
        assert_eq!(checked > 0, has_keys, "{name}");
        // As in Redis, a group's reader needs no right to write.
        let must_write = has_keys && has(info.get(2), "write") && name != "xreadgroup";
        assert!(writes || !must_write, "{name} writes with the right to read");
    }
}

/// This goes by what commands do, not by what they declare.
#[test]
fn no_command_however_garbled_changes_a_key_that_may_only_be_read() {
    let server = TestServer::start();
    // As in Redis, a group's reader needs no right to write.
    let rights = "+@all -xreadgroup %R~* ~new ~other";
    let (mut admin, mut reader) = (server.client(), user(&server, "u", rights));
    let mut generator = Generator::new(&mut admin, 1);
    generator.populate(&mut admin);
    // It may store its count.
    admin.check("PFCOUNT hyperloglog");
    let state = |admin: &mut Client| {
        // MOVE and COPY reach the other databases.
        (0..16).rev().for_each(|db| admin.check(&format!("SELECT {db}\nDEL new other")));
        admin.call("DEBUG DIGEST")
    };
    let before = state(&mut admin);
    for round in 0..3000 {
        let command = if round % 2 == 0 { generator.command() } else { generator.garbled() };
        generator.run(&mut reader, &command);
    }
    assert_eq!(state(&mut admin), before);
}
