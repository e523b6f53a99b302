//! The message by which sentinels find each other and spread the newest configuration.

use std::fmt;

use crate::address::Address;
use crate::io::{natural, parsed};

pub(crate) const CHANNEL: &str = "__sentinel__:hello";

pub(crate) struct Hello {
    pub sender: Address,
    pub id: String,
    pub epoch: u64,
    pub group: String,
    pub primary: Address,
    pub config_epoch: u64,
}

pub(crate) fn valid_id(id: &[u8]) -> Option<String> {
    let is_valid = id.len() == 40 && id.iter().all(u8::is_ascii_alphanumeric);
    is_valid.then(|| String::from_utf8_lossy(id).into_owned())
}

impl Hello {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let fields: Vec<_> = text.splitn(9, |&byte| byte == b',').collect();
        let [host, port, id, epoch, group, primary_host, primary_port, config_epoch] = fields[..]
        else {
            return None;
        };
        let address = |host, port| Address::new(host, parsed(port).filter(|&port| port > 0)?);
        Some(Self {
            sender: address(host, port)?,
            id: valid_id(id)?,
            epoch: natural(epoch)?,
            group: parsed(group)?,
            primary: address(primary_host, primary_port)?,
            config_epoch: natural(config_epoch)?,
        })
    }
}

impl fmt::Display for Hello {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sender, id, epoch, group, primary, config_epoch } = self;
        write!(out, "{},{},{id},{epoch},", sender.host, sender.port)?;
        write!(out, "{group},{},{},{config_epoch}", primary.host, primary.port)
    }
}
