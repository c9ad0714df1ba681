import pytest

from handrail.tools.download import readable


def test_a_page_keeps_its_structure_and_loses_its_machinery():
    html = """<!doctype html><title>Guide</title><style>p {}</style><script>if (a < b) go()</script>
    <h2>Set
      up</h2><p>Tom &amp; <b>Jerry</b> <a href="../more">more</a> <a href="#top">top</a><ul><li><p>one<li>two</ul>
    <pre>def f():\n    <i>pass</i></pre><table><tr> <td>a<td>b</table>last"""
    assert readable(html, "https://example.test/docs/page").splitlines() == [
        "Guide",
        "## Set up",
        "Tom & Jerry more (https://example.test/more) top",
        "- one",
        "- two",
        "def f():",
        "    pass",
        "a | b",
        "last",
    ]


@pytest.mark.parametrize("rest", ["<![odd]>", '<a href="http://[">', "</script></pre>", "<a " * 20_000], ids=range(4))
def test_broken_markup_keeps_the_text_before_it(rest):
    assert readable(f"<p>text</p>{rest}", "https://example.test/") == "text"
