"""Redraws the gallery of figures.md, with few colours so that the files are small."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

GALLERY = Path(__file__).parent / "images" / "figures"

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-m", "dynaq", "figure", "all", "--out", folder], check=True)
    for path in Path(folder).glob("*.png"):
        with Image.open(path) as picture:
            small = picture.convert("RGB").resize([side * 2 // 3 for side in picture.size])
        small.quantize(256, Image.Quantize.MAXCOVERAGE).save(GALLERY / path.name, optimize=True)
