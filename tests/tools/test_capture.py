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
