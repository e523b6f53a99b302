//! Random commands, made from the server's own COMMAND DOCS.

use std::io::Read;
use std::net::Shutdown;

use fastrand::Rng;

use super::{Client, Frame};

/// These reach outside the server, stop it, disturb its other clients, or take long. Every other
/// command is taken, so a new family needs no line here.
const DENIED: &str = "client|kill client|pause config|resetstat debug failover migrate \
    pfselftest psync replicaof shutdown slaveof sync";
/// The groups that are about the connection or the server, and not about data.
const BESIDE_DATA: &str = "cluster connection pubsub scripting server transactions";

/// A key for each group, named after it. Larger values pass the limits of the small forms.
const DATA: &str = "
    SET string 10
    SET bitmap hello
    HSET hash a 1 b 2.5 c text
    RPUSH list 3 1 2 1 a
    ARMSET array 0 a 1 2 2 1.5 5 b 900 c
    SADD set a b 1
    ZADD sorted-set 1 a 2 b 2 c
    GEOADD geo 13 38 a 15 37 b
    PFADD hyperloglog a b
    JSON.SET json $ '{\"a\":[1,2.5,[true]],\"b\":{\"a\":\"text\"},\"c\":3}'
    BF.INSERT bf CAPACITY 2 ITEMS a b c
    CF.INSERT cf CAPACITY 4 ITEMS a b c 1 2
    CMS.INITBYDIM cms 3 2
    TOPK.RESERVE topk 2 2 2 0.9
    TDIGEST.CREATE tdigest COMPRESSION 1
    TDIGEST.ADD tdigest 1 2 3 4 5 6 7
    TS.CREATE timeseries DUPLICATE_POLICY SUM CHUNK_SIZE 48 LABELS a b
    TS.CREATE compacted LABELS a c
    TS.CREATERULE timeseries compacted AGGREGATION avg 2
    TS.MADD timeseries 1 1 timeseries 2 nan timeseries 5 2.5
    FT.SUGADD search ab 1
    VADD vectorset VALUES 2 1 2 a SETATTR '{\"a\":1}'
    VADD vectorset VALUES 2 -1 0 b
    XADD stream 1-1 a 1
    XADD stream 2-1 a 2
    XADD stream 3-1 b 3
    XGROUP CREATE stream g 0
    XREADGROUP GROUP g a COUNT 2 STREAMS stream >
";
const KEYS: &str = "string bitmap hash list set sorted-set geo hyperloglog json bf stream array \
    vectorset cf cms topk tdigest timeseries compacted search";
const WORDS: &[&str] = &["a", "b", "c", "1", "2", "-7", "1.5", ""];
const PATHS: &[&str] = &["$", ".", "a", "$.c", "$.d", "$..a", "$..*", "$.a[-1,0]", "$..[?(@>1)]"];
const JSON: &[&str] = &["1", "null", "true", r#""a""#, "[0.1,2]", r#"{"a":[{}],"b":null}"#];
const INTEGERS: &[&str] = &["0", "1", "1", "2", "3", "10", "-1", "-2"];
const EXTREMES: &[&str] = &[
    "9223372036854775807",
    "-9223372036854775808",
    "-9223372036854775807",
    "4611686018427387904",
    "18446744073709551615",
    "18446744073709551615-18446744073709551615",
    "4294967296",
    "1e308",
    "-inf",
    "inf",
    "nan",
    "(",
    "[",
    "#9223372036854775807",
    "*",
    "",
    "0",
    "-1",
];

fn field<'a>(map: &'a Frame, name: &str) -> Option<&'a Frame> {
    list(Some(map)).chunks(2).find(|pair| pair[0].text() == name).map(|pair| &pair[1])
}

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

fn is_on_data(name: &str, doc: &Frame) -> bool {
    !has_word(BESIDE_DATA, &text(doc, "group")) && !has_word("wait waitaof", name)
}

fn is_of_module(command: &str) -> bool {
    ["json.", "bf.", "cf.", "cms.", "topk.", "tdigest.", "ts.", "ft.", "v"]
        .iter()
        .any(|prefix| command.to_lowercase().starts_with(prefix))
}

fn is_about_member_deadlines(command: &str) -> bool {
    let verbs = "addex expire pexpire expireat pexpireat persist ttl pttl expiretime pexpiretime";
    command.strip_prefix(['s', 'z']).is_some_and(|verb| has_word(verbs, verb))
}

fn list(frame: Option<&Frame>) -> &[Frame] {
    if let Some(Frame::Many(_, items)) = frame { items } else { &[] }
}

fn text(map: &Frame, name: &str) -> String {
    field(map, name).map(Frame::text).unwrap_or_default()
}

fn in_multi(command: &[String]) -> Vec<u8> {
    [Client::encode(&["MULTI"]), Client::encode(command), Client::encode(&["EXEC"])].concat()
}

pub struct Generator {
    rng: Rng,
    commands: Vec<(String, Frame)>,
    group: String,
    has_modules: bool,
    has_arrays: bool,
    /// It runs some commands outside a transaction.
    leaves_multi: bool,
    /// What the names of its keys begin with.
    prefix: &'static str,
}

impl Generator {
    /// Of commands on data.
    pub fn new(client: &mut Client, seed: u64) -> Self {
        Self::of_everything(client, seed).on_data()
    }

    pub fn of_everything(client: &mut Client, seed: u64) -> Self {
        let (mut commands, mut unvisited) = (Vec::new(), vec![client.call("COMMAND DOCS")]);
        while let Some(docs) = unvisited.pop() {
            for pair in docs.items().chunks(2) {
                let (name, doc) = (pair[0].text(), pair[1].clone());
                match field(&doc, "subcommands") {
                    Some(subcommands) => unvisited.push(subcommands.clone()),
                    None if !has_word(DENIED, &name) => commands.push((name, doc)),
                    None => {}
                }
            }
        }
        let (rng, group) = (Rng::with_seed(seed), String::new());
        Self {
            rng,
            commands,
            group,
            has_modules: true,
            has_arrays: true,
            leaves_multi: true,
            prefix: "",
        }
    }

    fn on_data(mut self) -> Self {
        self.commands.retain(|(name, doc)| is_on_data(name, doc));
        Self { leaves_multi: false, ..self }
    }

    /// Without what only one of Russet and a Redis without modules can run.
    pub fn portable(mut self) -> Self {
        self.commands.retain(|(name, _)| !is_of_module(name) && name != "delifeq");
        self.commands.retain(|(name, _)| !is_about_member_deadlines(name));
        Self { has_modules: false, ..self }
    }

    /// Without what Redis has and Valkey lacks.
    pub fn for_valkey(mut self) -> Self {
        self.commands.retain(|(_, doc)| text(doc, "group") != "array");
        Self { has_arrays: false, ..self }
    }

    /// For a cluster: the keys that it names and that [`Self::add_keys`] adds are all in one slot.
    pub fn with_hash_tag(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    /// Starts the selected database afresh with a key of each type, small or large.
    pub fn populate(&mut self, client: &mut Client) {
        let data = DATA.lines().filter(|line| self.has_modules || !is_of_module(line.trim()));
        let data = data.filter(|line| self.has_arrays || !line.contains("ARMSET"));
        let commands = ["MULTI", "FLUSHDB"].into_iter().chain(data.filter(|line| !line.is_empty()));
        let done = client.pipeline(commands.chain(["EXEC"])).pop().unwrap().items();
        assert!(!done.iter().any(Frame::is_error));
        if self.rng.bool() {
            let members: String = (0..600).map(|n| format!(" {} m{n}", n % 7)).collect();
            let fields: String = (0..600).map(|n| format!(" m{n} {n}")).collect();
            client.pipeline([format!("ZADD sorted-set{members}"), format!("HSET hash{fields}")]);
            client.pipeline(
                ["SADD set", "RPUSH list"].map(|command| format!("{command}{members}{fields}")),
            );
        }
    }

    /// Adds a small key of each type, and leaves the database's other keys alone.
    pub fn add_keys(&self, client: &mut Client) {
        let prefixed = |line: &str| {
            let prefix = |word| if has_word(KEYS, word) { self.prefix } else { "" };
            line.split(' ').map(|word| format!("{}{word} ", prefix(word))).collect::<String>()
        };
        client.call(&prefixed(&format!("DEL {KEYS}")));
        client.pipeline(DATA.lines().filter(|line| !line.is_empty()).map(prefixed));
    }

    /// Runs the command that it has just made, and returns the reply as text.
    ///
    /// One on data mostly runs in a transaction of `client`'s, where it cannot block. Any other might
    /// change its connection for good, and so gets one of its own, inside MULTI or outside.
    pub fn run(&mut self, client: &mut Client, command: &[String]) -> String {
        let is_outside = self.leaves_multi && self.rng.u8(..4) == 0;
        if !is_outside && !has_word(BESIDE_DATA, &self.group) {
            return Self::run_in_multi(client, command).to_string();
        }
        let mut own = Client::connect(client.socket().peer_addr().unwrap());
        if is_outside || self.rng.bool() {
            own.send_bytes(Client::encode(command));
        } else {
            own.send_bytes(in_multi(command));
        }
        // A command that blocks ends when its client hangs up.
        own.socket().shutdown(Shutdown::Write).unwrap();
        let mut replies = Vec::new();
        let read = own.socket().read_to_end(&mut replies);
        read.unwrap_or_else(|error| panic!("no end to {command:?}: {error}"));
        String::from_utf8_lossy(&replies).into_owned()
    }

    fn run_in_multi(client: &mut Client, command: &[String]) -> Frame {
        client.send_bytes(in_multi(command));
        (0..3)
            .map(|_| client.try_read().unwrap_or_else(|_| panic!("no reply to {command:?}")))
            .last()
            .unwrap()
    }

    /// A command that mostly makes sense.
    pub fn command(&mut self) -> Vec<String> {
        let (name, doc) = self.commands[self.rng.usize(..self.commands.len())].clone();
        let mut words = name.split('|').map(String::from).collect();
        self.group = text(&doc, "group");
        self.sequence(list(field(&doc, "arguments")), &mut words);
        words
    }

    /// A command with a word changed, dropped or repeated.
    pub fn garbled(&mut self) -> Vec<String> {
        let mut words = self.command();
        for _ in 0..self.rng.usize(1..3) {
            let at = self.rng.usize(..words.len());
            match self.rng.u8(..6) {
                _ if at == 0 => {}
                0 => words.truncate(at),
                1 => words.insert(at, words[self.rng.usize(..words.len())].clone()),
                _ => words[at] = self.pick(EXTREMES),
            }
        }
        words
    }

    fn pick(&mut self, pool: &[&str]) -> String {
        pool[self.rng.usize(..pool.len())].to_owned()
    }

    fn sequence(&mut self, arguments: &[Frame], words: &mut Vec<String>) {
        let mut promised = None;
        for argument in arguments {
            let has = |flag| list(field(argument, "flags")).iter().any(|it| it.text() == flag);
            if has("optional") && self.rng.u8(..5) < 3 {
                continue;
            }
            words.extend(field(argument, "token").map(Frame::text));
            if text(argument, "name").starts_with("num") && text(argument, "type") == "integer" {
                words.push(promised.insert(self.rng.usize(1..3)).to_string());
                continue;
            }
            for _ in
                0..if has("multiple") { *promised.get_or_insert(self.rng.usize(1..3)) } else { 1 }
            {
                self.value(argument, words);
            }
        }
    }

    fn value(&mut self, argument: &Frame, words: &mut Vec<String>) {
        let (children, name, group) =
            (list(field(argument, "arguments")), text(argument, "name"), self.group.clone());
        let pool: &[&str] = match (text(argument, "type").as_str(), name.as_str()) {
            ("pure-token", _) => return,
            ("block", _) => return self.sequence(children, words),
            ("oneof", _) => {
                let choice = self.rng.usize(..children.len());
                return self.sequence(&children[choice..=choice], words);
            }
            ("key", _)
                if group != "generic" && !has_word(BESIDE_DATA, &group) && self.rng.u8(..5) > 0 =>
            {
                &[&group]
            }
            ("key", _) => {
                &["new", "other", "string", "hash", "list", "set", "sorted-set", "stream"]
            }
            ("unix-time", _) => &["4000000000", "4000000000000", "1"],
            (_, "seconds" | "milliseconds") => &["1000000", "2000000", "0"],
            (_, "encoding") => &["u8", "i5", "i64"],
            (_, "aggregator" | "aggregators" | "reducer") => &["avg", "twa", "last", "min,count"],
            (_, "filter") => &["a=b", "a=(b,c)", "b!=1"],
            (_, "dimensions") => &["2"],
            (_, "expression") => &[".a > 0", "not .b", "1 +"],
            (_, "timestamp") => INTEGERS,
            (_, "path") => PATHS,
            (_, "json") => JSON,
            (_, "group") => &["g", "g", "g", "h"],
            ("integer", _) => INTEGERS,
            ("double", _) => &["0", "1", "0.1", "14", "38", "500", "-1.5"],
            ("pattern", _) => &["*", "#", "hash->a", "[a-c]*"],
            (_, "field" | "value" | "consumer") => WORDS,
            _ if group == "stream" => {
                &["0", "1-1", "2-1", "3", "9-*", "*", "-", "+", "$", ">", ">"]
            }
            (_, "min" | "max" | "start" | "stop") => {
                &["0", "2", "-1", "(1", "-inf", "+inf", "-", "+", "[a"]
            }
            _ => WORDS,
        };
        let prefix = if text(argument, "type") == "key" { self.prefix } else { "" };
        words.push(format!("{prefix}{}", self.pick(pool)));
    }
}
