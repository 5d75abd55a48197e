//! Which addresses are not on the public internet.

use std::net::{IpAddr, Ipv4Addr};

/// Each with the length of its prefix.
pub const PRIVATE_NETWORKS: [(&str, u32); 20] = [
    // This machine.
    ("0.0.0.0", 8),
    ("127.0.0.0", 8),
    ("::", 96),
    // Networks of a site, a carrier or a VPN.
    ("10.0.0.0", 8),
    ("100.64.0.0", 10),
    ("172.16.0.0", 12),
    ("192.0.0.0", 24),
    ("192.168.0.0", 16),
    ("198.18.0.0", 15),
    ("fc00::", 7),
    ("fec0::", 10),
    // The local link, where clouds serve a machine's credentials, and Azure's address for its own services.
    ("169.254.0.0", 16),
    ("fe80::", 10),
    ("168.63.129.16", 32),
    // Tunnels to IPv4, which may lead to any of these.
    ("64:ff9b:1::", 48),
    ("2001::", 32),
    ("2002::", 16),
    // Multicast, broadcast and reserved.
    ("224.0.0.0", 3),
    ("ff00::", 8),
    ("100::", 64),
];

/// An IPv4 address inside an IPv6 one, mapped or behind NAT64, counts as itself.
pub fn is_private(address: IpAddr) -> bool {
    let address = match address.to_canonical() {
        IpAddr::V6(address) if matches!(address.segments(), [0x64, 0xff9b, 0, 0, 0, 0, _, _]) => {
            IpAddr::V4(Ipv4Addr::from_bits(address.to_bits() as u32))
        }
        other => other,
    };
    PRIVATE_NETWORKS.iter().any(|(network, length)| {
        match (address, network.parse::<IpAddr>().expect("a fixed address")) {
            (IpAddr::V4(own), IpAddr::V4(network)) => (own.to_bits() ^ network.to_bits()).leading_zeros() >= *length,
            (IpAddr::V6(own), IpAddr::V6(network)) => (own.to_bits() ^ network.to_bits()).leading_zeros() >= *length,
            _ => false,
        }
    })
}
