"""Which addresses `fetch_url` may connect to."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
"""Not public, though Python before 3.11.10 says that most of it is."""


def may_connect(host: str, address: str, allowed: Sequence[str]) -> bool:
    """`address` is what `host` resolved to. `allowed` holds host names, addresses and networks."""
    try:
        target = _unwrapped(ip_address(address))
    except ValueError:
        return False
    return _public(target) or any(_covers(entry.strip(), host, target) for entry in allowed)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address that stands for an IPv4 one is judged as that."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        return address.is_global and address in _GLOBAL_UNICAST
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS


def _covers(entry: str, host: str, address: IPv4Address | IPv6Address) -> bool:
    try:
        return address in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry.lower().rstrip(".") == host.lower().rstrip(".")
