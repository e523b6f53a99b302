//! A path, and on the next line perhaps a document, as JSON or CBOR. Whatever is changed through
//! the path must leave a document that can be read again.
#![no_main]

use json::{Assignment, Budget, Condition, Match, Path, Value};

const USUAL: &[u8] = br#"{"a":[1,-2.5,"x",null,true,{"a":{"b":[[],{}]}}],"b":"text","c":1e300}"#;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut lines = data.splitn(2, |&byte| byte == b'\n');
    let (path, text) = (lines.next().unwrap(), lines.next().unwrap_or(USUAL));
    let Ok(path) = Path::parse(path) else { return };
    let Ok(root) = Value::parse(text).or_else(|_| Value::from_cbor(text)) else { return };
    let Ok(matches) = path.select(&root, &mut Budget::default()) else { return };

    let places: Vec<_> =
        Match::outermost_with_repeats(matches).into_iter().map(|it| it.location).collect();
    let [mut deleted, mut set, mut merged] = [root.clone(), root.clone(), root.clone()];
    if places.iter().all(|place| !place.is_empty()) {
        deleted.delete(&places);
    }
    let value = Value::parse(br#"{"a":null,"z":[1]}"#).unwrap();
    let plan = Assignment::plan(&root, &path, &value, Condition::Always, &mut Budget::default());
    let merge = Assignment::plan_merge(&root, &path, &value, &mut Budget::default());
    if let (Ok(Some(first)), Ok(Some(second))) = (plan, merge) {
        first.set(&mut set, &value);
        second.merge(&mut merged, &value);
    }
    for changed in [deleted, set, merged] {
        assert_eq!(Value::parse(&changed.to_text()).unwrap().depth(), changed.depth());
    }
});
