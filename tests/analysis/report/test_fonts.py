import pandas as pd
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from analysis.figures.canvas import render
from analysis.figures.fonts import fallbacks

# A Han character too rare for the usual fonts.
RARE = "\U00030001"


def write_font(path):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "rare"])
    font.setupCharacterMap({ord(RARE): "rare"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "rare": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "rare": (1000, 0)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "A Rare Script", "styleName": "Regular"})
    font.setupOS2(usWeightClass=400)
    font.setupPost()
    font.save(path)


def test_an_installed_font_supplies_the_characters_that_ours_lacks(tmp_path, monkeypatch):
    def png():
        return render(lambda figure, data: figure.suptitle(data["name"][0]), pd.DataFrame({"name": [RARE]}), ["png"])

    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    boxed = png()
    write_font(tmp_path / "rare.ttf")
    font_manager.fontManager.addfont(tmp_path / "rare.ttf")
    assert (fallbacks("Café, кролик"), fallbacks(RARE)) == ([], ["A Rare Script"])
    assert png() != boxed
