"""Smaller image files that look the same."""

import io
import re
from collections import Counter
from urllib.parse import quote

from PIL import Image

# A text's own words appear only in comments, and there Matplotlib escapes < and >.
_TAG = re.compile(rb"</?[a-z][^>]*>")
_STYLE = re.compile(rb' style="([^"]*)"')
_REFERENCE = re.compile(rb'(href="#|url\(#| id=")([^")]+)')


def svg(drawn: bytes) -> bytes:
    """Matplotlib's SVG with short names, each style stated once, and no idle group."""
    tags = b"".join(_TAG.findall(drawn))
    used = dict.fromkeys(name for lead, name in _REFERENCE.findall(tags) if b"#" in lead)
    names = {name: b"i%x" % number for number, name in enumerate(used)}
    repeated = (style for style, count in Counter(_STYLE.findall(tags)).items() if count > 1)
    classes = {style: b"s%x" % number for number, style in enumerate(repeated)}
    groups_kept: list[bool] = []

    def shortened(match: re.Match[bytes]) -> bytes:
        tag = re.sub(rb' id="([^"]*)"', lambda x: x[0] if x[1] in names else b"", match[0])
        tag = _REFERENCE.sub(lambda x: x[1] + names[x[2]], tag)
        tag = _STYLE.sub(lambda x: b' class="%s"' % classes[x[1]] if x[1] in classes else x[0], tag)
        if tag.startswith(b"<use"):  # A glyph's place in its line, in hundredths of the font size.
            place = rb'transform="translate\((-?\d+(?:\.\d\d?)?)\d* 0\)"'
            tag = re.sub(place, rb'x="\1"', tag)
        if tag == b"</g>":
            return tag if groups_kept.pop() else b""
        if re.match(rb"<g[ >]", tag) and not tag.endswith(b"/>"):
            groups_kept.append(tag != b"<g>")
        return b"" if tag in (b"<g>", b"<g/>") else tag

    rules = b"".join(b".%s{%s}" % (name, style) for style, name in classes.items())
    short = _TAG.sub(shortened, drawn).replace(b"</style>", rules + b"</style>", 1)
    return re.sub(rb"\n+", b"\n", short)


def svg_url(drawn: bytes) -> str:
    """A data URL that is safe between double quotes in HTML, and a quarter under base64's size."""
    bare = re.sub(r"<!--.*?-->|<metadata>.*?</metadata>", "", drawn.decode(), flags=re.DOTALL)
    one_line = bare.replace(">\n", ">").replace("\n", "").replace('"', "'")
    return "data:image/svg+xml," + quote(one_line, safe=" '<>/=:;,(){}*!?")


def png(drawn: bytes) -> bytes:
    """With a palette: a figure has a few colours, and their blends along the edges."""
    image = Image.open(io.BytesIO(drawn))
    # Unlike the octree, this method keeps the page exactly white.
    reduced = image.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    reduced.save(buffer := io.BytesIO(), "png", dpi=image.info["dpi"])
    return buffer.getvalue()
