use crate::support::{TestServer, check, check_events};

const PLACES: &str = "GEOADD g 2.3522 48.8566 paris -0.1276 51.5072 london 4.3517 50.8503 brussels";

#[test]
fn places_have_positions_hashes_and_distances() {
    check(&format!(
        r#"
        {PLACES} -> 3
        ZSCORE g paris -> "3663832779122514"
        GEOPOS g paris none -> [["2.35219806432724", "48.8565995303493"], nil[]]
        GEOHASH g paris none -> ["u09tvw0f640", nil]
        GEODIST g paris london -> "343626.8434"
        GEODIST g paris london MI -> "213.5204"
        GEODIST g paris none -> nil
        GEODIST g paris london yards -> -ERR unsupported unit provided. please use M, KM, FT, MI
        GEOADD g NX CH 0 0 paris -> 0
        GEOADD g XX CH 0 0 paris 0 0 new -> 1
        GEOADD g NX XX 0 0 paris -> -ERR syntax error
        GEOADD g 1 1 new 0 86 far -> -ERR invalid longitude,latitude pair 0.000000,86.000000
        ZCARD g -> 3
        "#
    ));
}

#[test]
fn searches_sort_limit_describe_and_store() {
    check(&format!(
        r#"
        {PLACES}
        GEOSEARCH g FROMMEMBER paris BYRADIUS 300 km DESC -> ["brussels", "paris"]
        GEOSEARCH g FROMLONLAT 0 51 BYBOX 400 500 km ASC -> ["london", "paris"]
        GEOSEARCH g FROMMEMBER paris BYRADIUS 0 m -> ["paris"]
        GEOSEARCH g FROMMEMBER paris BYRADIUS inf m COUNT 2 -> ["paris", "brussels"]
        GEORADIUS_RO g 4 51 900 km WITHCOORD WITHHASH WITHDIST COUNT 1 -> [["brussels", "29.7529", 3665377323230698, ["4.35169905424118", "50.85029966655431"]]]
        GEORADIUSBYMEMBER_RO g london 1 ft COUNT 1 ANY -> ["london"]
        GEOSEARCHSTORE out g FROMMEMBER paris BYRADIUS 1 km STOREDIST -> 1
        ZSCORE out paris -> "0"
        GEORADIUS g 4 51 900 km STORE first STORE second -> 3
        EXISTS first second -> 1
        GEORADIUSBYMEMBER none paris 1 km STORE second -> 0
        EXISTS second -> 0
        GEORADIUS_RO g 4 51 1 km STORE out -> -ERR syntax error
        GEORADIUS g 4 51 1 km WITHDIST STORE out -> -ERR STORE option in GEORADIUS is not...
        GEOSEARCH g FROMMEMBER none BYRADIUS 1 m -> -ERR could not decode requested zset member
        GEOSEARCH g FROMMEMBER paris BYRADIUS -1 m -> -ERR radius cannot be negative
        GEOSEARCH g FROMMEMBER paris BYRADIUS 1 m BYBOX 1 1 m -> -ERR syntax error
        GEOSEARCH g FROMMEMBER paris BYRADIUS 1 m ANY -> -ERR the ANY argument requires COUNT...
        GEOSEARCH g BYRADIUS 1 m ASC ASC -> -ERR exactly one of FROMMEMBER or FROMLONLAT...
        "#
    ));
}

#[test]
fn scores_that_are_no_geohashes_do_no_harm() {
    check(
        r#"
        ZADD z -1 a inf b -inf c 1e19 d
        GEOHASH z a b c d
        GEOSEARCH z FROMMEMBER a BYBOX inf -0 m -> []
        GEOSEARCH z FROMMEMBER d BYRADIUS -0 m -> []
        "#,
    );
}

#[test]
fn a_circle_holds_all_within_its_radius_even_at_the_edges_of_the_map() {
    let server = TestServer::start();
    let (mut client, mut rng) = (server.client(), fastrand::Rng::with_seed(1));
    let mut near_an_edge = |limit: f64| {
        let inset = [0.0, 1e-4, 0.02, 0.2, 1.0][rng.usize(..5)] * rng.f64();
        limit * (1.0 - inset) * if rng.bool() { 1.0 } else { -1.0 }
    };
    let names: Vec<_> = (0..80).map(|number| format!("p{number:02}")).collect();
    for name in &names {
        client.check(&format!(
            "GEOADD g {} {} {name}",
            near_an_edge(180.0),
            near_an_edge(85.05112878)
        ));
    }
    for centre in &names {
        let distances =
            client.pipeline(names.iter().map(|name| format!("GEODIST g {centre} {name}")));
        for radius in [0.0, 3e3, 2e5, 9e5, 3e6, 1.2e7] {
            let inside = names
                .iter()
                .zip(&distances)
                .filter(|(_, metres)| metres.text().parse::<f64>().unwrap() <= radius);
            let inside: Vec<_> = inside.map(|(name, _)| name.clone()).collect();
            let search = format!("GEOSEARCH g FROMMEMBER {centre} BYRADIUS {radius} m");
            assert_eq!(client.call(&search).sorted(), inside, "{search}");
        }
    }
}

#[test]
fn each_change_sends_its_events() {
    check_events(&format!(
        "
        {PLACES} -> new g, zadd g
        {PLACES} ->
        GEORADIUS g 4 51 900 km STORE out -> new out, georadiusstore out
        GEOSEARCHSTORE out g FROMMEMBER paris BYRADIUS 1 m -> overwritten out, geosearchstore out
        GEOSEARCHSTORE out g FROMLONLAT 0 0 BYRADIUS 1 m -> del out
        "
    ));
}
