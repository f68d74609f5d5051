"""Makes PipeplanSans.ttf from Liberation Sans 2: python subset.py LiberationSans-Regular.ttf (needs fonttools).

Keeps Latin, Greek, Cyrillic and common signs, and renames the result, as the font's licence requires.
"""

import sys
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont

KEPT = "20-7e,a0-17f,391-3c9,401,410-44f,451,2010-2026,2190-2194,2212,2248,2260-2265"
NAMES = {1: "Pipeplan Sans", 3: "Pipeplan Sans", 4: "Pipeplan Sans", 6: "PipeplanSans"}


def main(source: str) -> None:
    font = TTFont(source, recalcTimestamp=False)
    subsetter = subset.Subsetter(subset.Options(hinting=False, layout_features=[], notdef_outline=True))
    subsetter.populate(unicodes=subset.parse_unicodes(KEPT))
    subsetter.subset(font)
    for record in font["name"].names:
        if record.nameID in NAMES:
            record.string = NAMES[record.nameID]
    font.save(Path(__file__).with_name("PipeplanSans.ttf"))


if __name__ == "__main__":
    main(sys.argv[1])
