use super::Filter;

const ATTRIBUTES: &str = r#"{"n":5, "s":"héllo", "t":true, "z":null, "l":[1,"x"], "o":{"k":1}, "digits":"12", "a-b":1, "q":"a\"b"}"#;

fn accepts(text: &str) -> bool {
    Filter::parse(text)
        .unwrap_or_else(|near| panic!("{text}: {near}"))
        .accepts(ATTRIBUTES.as_bytes())
}

#[test]
fn expressions_have_their_values() {
    let holding = r#".n == "5"; .digits + 1 == 13; "éll" in .s; "1" in .l; .n in [1, 5,]; .t == true; .z == null;
        .z != 0; 2 ** 3 ** 2 == 512; -2 ** 2 == 4; .n -1 == 4; .n % 2; .a-b; 1 or 0 and 0; 1 < 2 == 1;
        (1 + 2) * 3 == 9; 1e-1 < 1; !0 && not (.n in [1]); .q == "a\"b"; .q == 'a"b'; 1and.t; 8 - 2 - 1 == 5"#;
    holding.split(';').for_each(|text| assert!(accepts(text), "{text}"));
    let failing = r#"0; ""; .z; .o; not .o; .missing or 1; not .missing; not 1 == 2; 3 > 2 > 1; "1.0" == "1"; 5 in .n; .N"#;
    failing.split(';').for_each(|text| assert!(!accepts(text), "{text}"));
}

#[test]
fn only_an_object_passes() {
    let filter = Filter::parse("1").unwrap();
    assert_eq!(
        [&b"{}"[..], b"", b"[1]", b"{\"a\":"].map(|it| filter.accepts(it)),
        [true, false, false, false]
    );
}

#[test]
fn an_error_says_where_the_text_went_wrong() {
    let near = |text| Filter::parse(text).err();
    assert_eq!(
        [".n = 5", "1 +", "[1 2]", "'open", ""].map(near),
        ["= 5", "1 +", "2]", "'open", ""].map(Some)
    );
    assert!(
        Filter::parse(&"(".repeat(100_000)).is_err()
            && Filter::parse(&"!".repeat(100_000)).is_err()
    );
    assert!(accepts(&format!("{}1", "0 or ".repeat(100_000))));
}
