use crate::support::{TestServer, check_events};

const DOCUMENT: &str = r#"JSON.SET d $ '{"a":1,"s":"hi","t":true,"l":[1,2.0,3],"o":{"a":"x"}}'"#;

/// Plays a transcript on the document. In replies, `'` stands for a quote within JSON text.
#[track_caller]
fn check_in(protocols: &[u8], transcript: &str) {
    let lines = transcript.lines().map(|line| match line.split_once(" -> ") {
        Some((command, reply)) if !reply.starts_with('-') => {
            format!("{command} -> {}\n", reply.replace('\'', "\\\""))
        }
        _ => format!("{line}\n"),
    });
    let transcript: String = lines.collect();
    for protocol in protocols {
        let server = TestServer::start();
        server.client().check(&format!("HELLO {protocol}\n{DOCUMENT}\n{transcript}"));
    }
}

#[test]
fn values_are_stored_merged_and_deleted() {
    check_in(
        &[2, 3],
        r#"
        JSON.SET d $.a 2 NX -> nil
        JSON.SET d $.b 2 XX -> nil
        JSON.SET d $.x.y 2 -> nil
        JSON.SET n $.a 2 -> -ERR new objects must be created at the root
        JSON.SET d $..z 2 -> -ERR wrong static path
        JSON.SET d $.l[3] 2 -> -ERR array index out of range
        JSON.SET d $ '{' -> -EOF while parsing...
        JSON.SET d $..a 7 -> OK
        JSON.GET d a $..a -> "{'a':[7],'$..a':[7,7]}"
        JSON.GET d INDENT _ NEWLINE | SPACE + .o -> "{|_'a':+7|}"
        JSON.GET d .z -> -ERR Path '.z' does not exist
        JSON.MSET n $ {} n $.a 1 m $.a 1 -> -ERR new objects...
        EXISTS n -> 0
        JSON.MSET n $ {} n $.a 1 -> OK
        JSON.MERGE n $ '{"a":null,"b":{"c":1}}' -> OK
        SET text 1
        JSON.GET text -> -Existing key has wrong Redis type
        JSON.MGET n text none . -> ["{'b':{'c':1}}", nil, nil]
        JSON.FORGET n $..* -> 1
        EXISTS n -> 0
        JSON.DEL d $.l[0,2] -> 2
        JSON.DEL d .s -> 1
        JSON.CLEAR d $.* -> 3
        JSON.GET d -> "{'a':0,'o':{},'t':true,'l':[]}"
        JSON.SET f $ [0.1,2] FPHA FP16
        JSON.GET f -> "[0.099975586,2.0]"
        JSON.SET f $ [1e5] FPHA FP16 -> -ERR value out of range...
    "#,
    );
}

#[test]
fn strings_arrays_and_objects_answer_in_both_dialects() {
    check_in(
        &[2, 3],
        r#"
        JSON.STRAPPEND d $..a '"0123456789abcdef"' -> [nil, 17]
        JSON.STRLEN d .s -> 2
        JSON.STRLEN d .a -> -WRONGTYPE wrong type of path value - expected string but found integer
        JSON.STRLEN none -> nil
        JSON.TOGGLE d $.t -> [0]
        JSON.TOGGLE d t -> "true"
        JSON.ARRAPPEND d $.l 4 5 -> [5]
        JSON.ARRAPPEND d .s 4 -> -ERR Path '.s' does not exist or not an array
        JSON.ARRINSERT d .l -1 null -> 6
        JSON.ARRINSERT d .l 7 1 -> -ERR index out of bounds
        JSON.ARRINDEX d $.l 2 -> [-1]
        JSON.ARRINDEX d .l 3 1 0 -> 2
        JSON.ARRPOP d $.l 99 -> ["5"]
        JSON.ARRTRIM d .l 2 -2 -> 2
        JSON.ARRLEN d $.* -> [nil, nil, nil, 2, nil]
        JSON.RESP d .l -> [[, 3, 4]
        JSON.OBJKEYS d $.o -> [["a"]]
        JSON.OBJLEN d -> 5
        JSON.OBJLEN d .z -> nil
        JSON.DEBUG MEMORY d $.a -> [16]
        JSON.NUMINCRBY d .a 9223372036854775807 -> -ERR numeric overflow
    "#,
    );
}

#[test]
fn numbers_and_types_differ_by_protocol() {
    check_in(
        &[2],
        r#"
        JSON.NUMINCRBY d $..a 2 -> "[3,null]"
        JSON.NUMMULTBY d .a 2.0 -> "6.0"
        JSON.TYPE d $..a -> ["number", "string"]
        JSON.GET d FORMAT EXPAND -> -ERR FORMAT...
    "#,
    );
    check_in(
        &[3],
        r#"
        JSON.NUMINCRBY d $..a 2 -> [3, nil]
        JSON.NUMMULTBY d .a 0.5 -> [,1.5]
        JSON.TYPE d $.o -> [["object"]]
        JSON.TYPE none -> [nil]
        JSON.GET d FORMAT EXPAND $.o -> [[{"a": "x"}]]
    "#,
    );
}

#[test]
fn paths_slice_and_filter() {
    check_in(
        &[2],
        r#"
        JSON.GET d $.l[::2] -> "[1,3]"
        JSON.GET d '$.["s","a"]' -> "['hi',1]"
        JSON.GET d '$.l[?(@ > $.a && (@ == 2 || @ > 9))]' -> "[2.0]"
        JSON.GET d '$[?(@.a =~ "(?i)^X")].a' -> "['x']"
        JSON.GET d $.l[ -> -ERR JSON Path error...
    "#,
    );
}

#[test]
fn limits_leave_the_document_as_it_was() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let (deepest, too_deep, doubling) = (nested(127), nested(128), "[0,0]".repeat(100));
    check_in(
        &[2],
        &format!(
            r#"
        JSON.SET n $ {deepest}
        JSON.SET n $ {too_deep} -> -recursion limit exceeded...
        JSON.ARRAPPEND n $..* [] -> -ERR recursion limit exceeded
        JSON.GET n ${doubling} -> -ERR the path matches too many...
        DEBUG RELOAD
        JSON.GET n -> "{deepest}"
    "#
        ),
    );
}

#[test]
fn documents_are_keys_like_any_other() {
    let members: Vec<_> = (0..99).map(|n| format!("\"m{n}\":{n}")).collect();
    check_in(
        &[2],
        &format!(
            r#"
        EXPIRE d 1000
        JSON.SET d $ '{{{}}}'
        COPY d c
        JSON.DEL d $[?(@<90)] -> 90
        JSON.GET d m98 -> "98"
        DEBUG RELOAD
        PERSIST d -> 1
        JSON.OBJLEN c -> 99
        TYPE d -> ReJSON-RL
        MODULE LIST -> [["name", "ReJSON", "ver", 80800, ...
        INFO -> ...module:name=ReJSON,ver=80800...
    "#,
            members.join(",")
        ),
    );
    check_events("JSON.SET d $ [1] -> new d, json.set d\nJSON.FORGET d -> json.del d");
}

#[test]
fn payload_version_4_is_read() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(r#"
        DEBUG SET-SKIP-CHECKSUM-VALIDATION 1
        RESTORE c 0 "\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x04\x05\x0b\xa1\x61a\x83\x20\xf6\xd8\x54\x42\x00\x3e\x00\x0b\x0012345678"
        JSON.GET c a -> "[-1,null,[1.5]]"
    "#);
}
