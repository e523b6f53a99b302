use super::{printed, url};
use crate::support::TestServer;

#[test]
fn names_stay_text_in_every_format() {
    let server = TestServer::start();
    server.client().check(
        r#"
        SET "=1+2:a" 1
        SET " @SUM(A1),\"x\"\n:a" 1
        SET "</script><img src=x>:a" 1
        SET "\x1b]0;title\x07\xc2\x9b\xff:a" 1
        SET 订单:1 1
        "#,
    );
    let [table, json, csv, html] = ["table", "json", "CSV", "html"]
        .map(|format| printed(&url(server.address()), &format!("--format {format}")));
    for text in [&table, &json, &csv, &html] {
        assert!(
            !text.contains(|it: char| it.is_control() && it != '\n') && text.contains("订单:1")
        );
    }
    assert!(table.contains(": 5 keys, ") && table.contains(r"\x1b]0;title\x07\xc2\x9b\xff:a"));
    assert!(table.contains("! Names with spaces, quotes or control bytes: 3 keys"));
    assert!(csv.starts_with("\u{feff}\"section\",\"name\",\"db\",\"type\",\"keys\",\"bytes\","));
    for row in [r#""biggest","'=1+2:a",0,"#, r#""prefix","' @SUM(A1),""x""\x0a:","#] {
        assert!(csv.contains(row), "{row} is not in {csv}");
    }
    assert!(!html.contains("<img") && html.matches("</script>").count() == 2);
}

#[test]
fn an_empty_server_has_a_report_too() {
    let server = TestServer::start();
    let table = printed(&url(server.address()), "");
    assert_eq!(table, format!("{}: 0 keys, 0 B, 0.0% without a TTL\n", server.address()));
}
