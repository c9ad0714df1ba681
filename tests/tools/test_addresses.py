"""The check alone: nothing here opens a connection."""

import pytest

from handrail.tools.download import may_connect

NOT_PUBLIC = [
    "127.0.0.1",
    "0.0.0.0",
    "10.1.2.3",
    "172.16.0.9",
    "192.168.1.9",
    "169.254.7.7",
    "100.64.0.9",
    "192.0.0.99",
]
NOT_PUBLIC += ["224.0.0.9", "255.255.255.255", "::1", "::", "fe80::9%eth0", "fd00::9", "fec0::9", "ff0e::9"]
NOT_PUBLIC += ["::ffff:127.0.0.1", "::10.1.2.3", "64:ff9b::10.1.2.3", "2002:a01:203::", "2130706433", "127.1", ""]


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_addresses_that_are_not_public(address):
    assert not may_connect("example.test", address, ())


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::9", "::ffff:93.184.215.14", "64:ff9b::93.184.215.14"])
def test_public_addresses(address):
    assert may_connect("example.test", address, ())


@pytest.mark.parametrize(
    ("entry", "covered"),
    [
        ("10.1.2.3", True),
        ("10.1.0.5/16", True),
        ("WIKI.test.", True),
        ("10.2.0.0/16", False),
        ("test", False),
        ("::/0", False),
    ],
)
def test_the_settings_allow_a_host_an_address_or_a_network(entry, covered):
    assert may_connect("wiki.test", "10.1.2.3", [entry]) == covered
