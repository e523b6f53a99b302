//! The members of a cluster.

use serde::Serialize;

use super::{Error, Link, Result, command, parsed, quoted};

#[derive(Debug, Serialize)]
pub struct Node {
    pub id: String,
    /// Empty if the node that was asked does not know its own.
    pub ip: String,
    pub hostname: Option<String>,
    pub port: u16,
    pub flags: Vec<String>,
    /// The id of the node that it is a replica of.
    pub primary: Option<String>,
    pub is_connected: bool,
    /// The first and the last of each range.
    pub slots: Vec<(u16, u16)>,
    /// Whether it is importing or migrating a slot. Only the node that was asked says so.
    #[serde(skip)]
    pub is_moving_slots: bool,
}

impl Node {
    fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split(' ').collect();
        let [id, place, flags, primary, _, _, _, link, slots @ ..] = &words[..] else {
            return None;
        };
        let mut place = place.split(',');
        let (ip, port) = place.next()?.split('@').next()?.rsplit_once(':')?;
        let range = |text: &&str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            first.parse().ok().zip(last.parse().ok())
        };
        Some(Self {
            id: quoted(id),
            ip: quoted(ip),
            hostname: place.next().filter(|name| !name.is_empty()).map(quoted),
            port: port.parse().ok()?,
            flags: flags.split(',').map(quoted).collect(),
            primary: (*primary != "-").then(|| quoted(primary)),
            is_connected: *link == "connected",
            is_moving_slots: slots.iter().any(|it| it.starts_with('[')),
            // Those in brackets are on the move, and listed for their owner too.
            slots: slots
                .iter()
                .filter(|it| !it.starts_with('['))
                .map(range)
                .collect::<Option<_>>()?,
        })
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }
}

/// Every node in the order of its slots, or none if the server is not part of a cluster.
pub fn nodes(link: &mut impl Link) -> Result<Vec<Node>> {
    let is_cluster = match link.info("cluster") {
        Ok(fields) => Some(fields.contains(&("cluster_enabled".into(), "1".into()))),
        Err(Error::Refused { .. }) => None,
        Err(error) => return Err(error),
    };
    if is_cluster == Some(false) {
        return Ok(Vec::new());
    }
    let text: String = match link.call(&command(&[b"CLUSTER", b"NODES"])) {
        Err(Error::Refused { .. }) if is_cluster.is_none() => return Ok(Vec::new()),
        reply => parsed(reply?)?,
    };
    parse_nodes(&text)
}

/// The nodes in a reply to CLUSTER NODES, in the order of their slots.
pub fn parse_nodes(text: &str) -> Result<Vec<Node>> {
    let nodes = text.lines().map(Node::parse).collect::<Option<Vec<_>>>();
    let mut nodes = nodes.ok_or_else(Error::unexpected)?;
    nodes.sort_by_key(|node| (node.slots.is_empty(), node.slots.first().copied(), node.port));
    Ok(nodes)
}

#[test]
fn a_line_has_a_name_ranges_and_moving_slots() {
    let line = "a1 ::1:7000@17000,one.example myself,master - 0 0 1 connected 0-5 9 [7-<-b2]";
    let node = Node::parse(line).unwrap();
    assert_eq!(
        (&*node.ip, node.port, node.hostname.as_deref()),
        ("::1", 7000, Some("one.example"))
    );
    assert_eq!((node.slots, node.primary), (vec![(0, 5), (9, 9)], None));
    assert!(Node::parse("a1 nonsense").is_none());
}
