"""A font for every character of a PDF.

Western text is set in the fonts that every viewer has. Any other character comes from an installed font, and is
embedded. ReportLab embeds only TrueType outlines, which the usual Chinese fonts lack, so the glyphs that a document
uses are redrawn into a small TrueType font of its own.
"""

import io
import logging
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from uuid import uuid4

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.recordingPen import DecomposingRecordingPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection, TTFont
from reportlab.pdfbase import cidfonts, pdfmetrics, ttfonts

from handrail.base.markdown import is_wide

FOLDERS = (
    "~/.local/share/fonts",
    "~/.fonts",
    "~/Library/Fonts",
    "/usr/local/share/fonts",
    "/usr/share/fonts",
    "/Library/Fonts",
    "/System/Library/Fonts",
)
_CHINESE = (
    "NotoSansCJK-Regular.ttc",
    "NotoSansCJKsc-Regular.otf",
    "NotoSansCJK-VF.ttc",
    "NotoSansSC-Regular.*tf",
    "SourceHanSans*-Regular.*",
    "Hiragino Sans GB.ttc",
    "wqy-microhei.ttc",
    "wqy-zenhei.ttc",
    "DroidSansFallback*.ttf",
    "Arial Unicode.ttf",
)
_OTHERS = ("DejaVuSans.ttf", "NotoSans-Regular.ttf", "LiberationSans-Regular.ttf", "Arial.ttf")
_VIEWERS_CHINESE = "STSong-Light"
_WIDE_IN_CHINESE = "“”…"
_EMOJI = str.maketrans("✅❌", "✓✗")
"""Plain forms of marks that are common in tables. The emoji are only in colour fonts, which have no outlines."""
_NO_EMBEDDING = 0x302
"""The bits of `fsType` by which a font's licence forbids embedding a part of its outlines."""

_log = logging.getLogger(__name__)


class Typefaces(ExitStack):
    """The fonts for one document's text. ReportLab's fonts are global, so they are unregistered on exit."""

    def __init__(self, text: str, chinese: bool) -> None:
        super().__init__()
        self._fonts: dict[str, str] = {}
        text = text.translate(_EMOJI)
        wanted = {char for char in set(text) if not _encodes(char, "cp1252") or (chinese and char in _WIDE_IN_CHINESE)}
        wide = {char for char in wanted if is_wide(char) or char in _WIDE_IN_CHINESE}
        self._embed(_OTHERS, wanted - wide)
        self._embed(_CHINESE, wanted)
        self._embed(_OTHERS, wide)
        for name in ("Symbol", "ZapfDingbats"):
            encoding = pdfmetrics.getFont(name).encName
            self._fonts |= {char: name for char in wanted - self._fonts.keys() if _encodes(char, encoding)}
        left = {char for char in wanted - self._fonts.keys() if _encodes(char, "gbk")}
        self.relies_on_viewer = bool(left)
        self._fonts |= {char: _viewers_chinese() for char in left}

    def runs(self, text: str) -> Iterator[tuple[str, str | None]]:
        """Each character with its font, or None for a standard one. One that no font has is shown by its number."""
        for char in text.translate(_EMOJI):
            if char in self._fonts or _encodes(char, "cp1252"):
                yield char, self._fonts.get(char)
            elif unicodedata.category(char) != "Cf" and not "\ufe00" <= char <= "\ufe0f":
                yield f"[U+{ord(char):04X}]", None

    def _embed(self, names: tuple[str, ...], wanted: set[str]) -> None:
        folders = [Path(folder).expanduser() for folder in FOLDERS]
        for path in (path for name in names for folder in folders for path in sorted(folder.rglob(name))):
            if not (chars := wanted - self._fonts.keys()):
                return
            name = f"Embedded-{uuid4().hex[:12]}"
            try:
                drawn, data = _redraw(path, chars, name)
                font = ttfonts.TTFont(name, io.BytesIO(data)) if drawn else None
            except Exception as error:  # A damaged font fails in any way, and the next may do.
                _log.warning("Can't use the font %s: %r", path, error)
                continue
            if font:
                pdfmetrics.registerFont(font)
                self.callback(font.unregister)
                self._fonts |= dict.fromkeys(drawn, name)


@cache
def _viewers_chinese() -> str:
    pdfmetrics.registerFont(cidfonts.UnicodeCIDFont(_VIEWERS_CHINESE))
    return _VIEWERS_CHINESE


def _encodes(char: str, encoding: str) -> bool:
    return bool(char.encode(encoding, "ignore"))


def _redraw(path: Path, chars: set[str], name: str) -> tuple[list[str], bytes]:
    """The characters among `chars` that the font has, and a TrueType font of them."""
    with path.open("rb") as file:
        faces = TTCollection(file, lazy=True).fonts if path.suffix == ".ttc" else [TTFont(file, lazy=True)]
        face = next((it for it in faces if it["name"].getBestFamilyName().endswith(" SC")), faces[0])
        known = face.getBestCmap()
        drawn = sorted(char for char in chars if ord(char) in known)
        if not drawn or ("OS/2" in face and face["OS/2"].fsType & _NO_EMBEDDING):
            return [], b""
        shapes, em = face.getGlyphSet(), face["head"].unitsPerEm
        glyphs, metrics = {".notdef": TTGlyphPen(None).glyph()}, {".notdef": (em, 0)}
        for char in drawn:
            shape, outline, pen = shapes[known[ord(char)]], DecomposingRecordingPen(shapes), TTGlyphPen(None)
            shape.draw(outline)
            outline.replay(Cu2QuPen(pen, max_err=em / 1000))
            glyph = glyphs[f"u{ord(char):04X}"] = pen.glyph()
            glyph.recalcBounds(None)
            metrics[f"u{ord(char):04X}"] = (shape.width, glyph.xMin)
    builder = FontBuilder(em)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(char): f"u{ord(char):04X}" for char in drawn})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=em * 88 // 100, descent=-em * 12 // 100)
    builder.setupNameTable({"familyName": name, "styleName": "Regular", "psName": name})
    builder.setupPost(keepGlyphNames=False)
    builder.save(data := io.BytesIO())
    return drawn, data.getvalue()
