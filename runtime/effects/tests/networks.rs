//! Which addresses a browser is kept from. No connection is opened here.

use flow_protocol::is_private;

#[test]
fn private_addresses_are_told_from_their_public_neighbours() {
    let private = "0.0.0.0 127.0.0.1 127.255.255.255 10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 \
        100.64.0.0 100.127.255.255 169.254.169.254 168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fc00::1 fdff::1 \
        fe80::1 ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::";
    let public = "1.0.0.0 9.255.255.255 11.0.0.0 126.255.255.255 128.0.0.0 172.15.255.255 172.32.0.0 192.169.0.0 \
        100.63.255.255 100.128.0.0 169.255.0.0 223.255.255.255 2001:4860::1 2606:4700::1 ::ffff:11.0.0.0 \
        64:ff9b::11.0.0.0";
    for (addresses, expected) in [(private, true), (public, false)] {
        for address in addresses.split(' ') {
            assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
        }
    }
}
