import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.tools.capture import Capture


@given(st.lists(st.sampled_from([b"XYZW", b"XYZWQQ", b"-", b"\n", b"ab"])), st.integers(1, 9), st.integers(2, 200))
def test_no_part_of_a_secret_survives_any_read_size_or_cut(pieces, step, limit):
    data = b"".join(pieces)
    capture = Capture(limit, {"short": "XYZW", "long": "XYZWQQ", "empty": ""})
    for start in range(0, len(data), step):
        capture.add(data[start : start + step])
    whole = data.decode().replace("XYZWQQ", "[secret:long]").replace("XYZW", "[secret:short]")
    half = limit // 2
    cut = f"{whole[:half]}\n[… {len(whole) - 2 * half:,} bytes cut …]\n{whole[-half:]}"
    assert capture.text() == (whole if len(whole) <= 2 * half else cut)


def test_a_character_split_between_reads_is_whole():
    capture = Capture(12, {})
    for byte in "a价格".encode() + b"\xff":
        capture.add(bytes([byte]))
    assert capture.text() == "a价格\ufffd"


def captured(text, step=1 << 16, limit=64_000, secrets=None, **more):
    capture, data = Capture(limit, secrets or {}, **more), text.encode()
    for start in range(0, len(data), step):
        capture.add(data[start : start + step])
    return capture.text()


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("\x1b[1;31mFAILED\x1b[0m a\x1b[38:5:1m.py\x1b(B\x1b[m\n", "FAILED a.py\n"),
        ("start\n  0%\r 50% of many\r100%\ndone\n", "start\n100%\ndone\n"),
        ("1/2\r2/2\r", "2/2"),
        ("one\r\ntwo\r\r\n\r\nthree", "one\ntwo\n\nthree"),
        ("wait |\b/\b-\bok\n", "wait ok\n"),
        ("N\bNA\bA_\bM_\bE 价\b格", "NAME 格"),
        ("\x1b[?25lbuilding\r\x1b[Kwarning\nbuilding\x1b[2K\x1b[1Gbuilt\x1b[?25h\n", "warning\nbuilt\n"),
        ("pull\na: 1%\nb: 1%\n\x1b[2Aa: done\n\x1b[2Kb: done\nend\n", "pull\na: done\nb: done\nend\n"),
        ("a: 1%\nb: 1%\n\x1b[2A\x1b[2K\ra: done\r\x1b[2Bend", "a: done\nb: 1%\nend"),
        ("kept\nRUNS a\nRUNS b\n\x1b[2F\x1b[JPASS\n", "kept\nPASS\n"),
        ("got \x1b7 1%\x1b899%\n", "got 99%\n"),
        ("see \x1b]8;;https://example.invalid\x1b\\the docs\x1b]8;;\x1b\\\x1b]0;title\x07.\x07", "see the docs."),
        ("error\n\x1b[2J\x1b[3J\x1b[H\x1bcwatching\n", "error\nwatching\n"),
        ("\x1b]0;never ended\n1 failed\n\x1b[3", "0;never ended\n1 failed\n"),
        ("a\tb\0c [0m\n", "a\tb\0c [0m\n"),
    ],
)
def test_output_is_the_text_that_a_terminal_ends_up_showing(printed, shown):
    assert {captured(printed, step) for step in (1, 2, 3, 7, 1000)} == {shown}


@pytest.mark.parametrize("redraw", ["\r\x1b[32m{}\x1b[0m", "{}\nsecond bar\n\x1b[2A"])
def test_a_long_bar_pushes_nothing_past_the_cut(redraw):
    bar = "".join(redraw.format(f"{n} of 20000") for n in range(20_001))
    text = captured(f"{bar}\n\nthe one error\n{bar}\n\nend\n", limit=200)
    assert "the one error" in text and text.count("20000 of 20000") == 2 and "cut" not in text


@pytest.mark.parametrize("step", [5, 1000, 1 << 16])
def test_many_lines_and_long_lines_come_through_whole(step):
    text = "".join(f"line {n}\n" for n in range(700)) + "x" * 40_000 + "\nend"
    assert captured(text.replace("\n", "\x1b[0m\r\n"), step) == captured(text, step) == text


@pytest.mark.parametrize("step", [1, 4, 1000])
def test_a_secret_stays_masked_when_colours_or_line_ends_split_it(step):
    secrets = {"KEY": "sk-fake-123", "PEM": "first\r\nsecond"}
    printed = "sk-\x1b[01;31m\x1b[Kfake\x1b[m\x1b[K-123 first\r\nsecond"
    assert captured(printed, step, secrets=secrets) == "[secret:KEY] [secret:PEM]"


def test_data_stays_as_printed():
    assert captured("a,b\r\n\x1b[1m\rc fake", secrets={"KEY": "fake"}, raw=True) == "a,b\r\n\x1b[1m\rc [secret:KEY]"
