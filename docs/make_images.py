"""Draw the pictures of the manual by running its pages.

    python docs/make_images.py                # all pages that link a picture
    python docs/make_images.py docs/plots.md

A page's `python` blocks run in order, in one namespace and a temporary directory. The figures
that a block opens are saved, in order, to the PNG files linked between it and the next block.
A block whose first line starts with `# Needs ` (R, a cluster) or `# Takes ` (minutes) is only
compiled. `tests/test_docs.py` runs the pages in the same way.
"""

import argparse
import contextlib
import io
import re
import sys
import tempfile
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_FENCE = re.compile(
    r"^[ ]*(?P<fence>`{3,})[ ]*(?P<language>\w*)[^\n`]*\n(?P<code>.*?)^[ ]*(?P=fence)[ ]*$",
    re.MULTILINE | re.DOTALL,
)
_PICTURE = re.compile(r"!\[[^\]]*\]\(([^):\s]+\.png)\)")
_NOT_RUN = ("# Needs ", "# Takes ")
_DOTS_PER_INCH = 110


@dataclass(frozen=True)
class Block:
    code: str
    line: int  # of the opening fence
    pictures: list[Path]

    @property
    def runs(self) -> bool:
        return not self.code.startswith(_NOT_RUN)


def read_blocks(page: Path) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    fences = [fence for fence in _FENCE.finditer(text) if fence["language"] in ("python", "py")]
    ends = [*(fence.start() for fence in fences), len(text)][1:]
    return [
        Block(
            textwrap.dedent(fence["code"]),
            text.count("\n", 0, fence.start()) + 1,
            [page.parent / link for link in _PICTURE.findall(text, fence.end(), end)],
        )
        for fence, end in zip(fences, ends, strict=True)
    ]


def run_page(page: Path, on_picture: Callable[[Figure, Path], None]) -> None:
    """Run a page's blocks, and hand over each linked figure with the path of its file."""
    namespace = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in read_blocks(page):
            # The blank lines make a traceback point into the page.
            code = compile("\n" * block.line + block.code, str(page), "exec")
            if not block.runs:
                continue
            try:
                exec(code, namespace)
                figures = [plt.figure(number) for number in plt.get_fignums()]
                if len(figures) < len(block.pictures):
                    raise ValueError(
                        f"{page.name}, line {block.line}: the block opens {len(figures)} figures, "
                        f"but {len(block.pictures)} pictures follow it"
                    )
                for figure, path in zip(figures, block.pictures, strict=False):
                    on_picture(figure, path)
            finally:
                plt.close("all")


def save(figure: Figure, path: Path) -> None:
    """With a palette, which takes a third of the space."""
    rendered = io.BytesIO()
    figure.savefig(rendered, format="png", dpi=_DOTS_PER_INCH)
    image = Image.open(rendered).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    path.parent.mkdir(exist_ok=True)
    image.save(path, optimize=True)
    print(f"{path}: {path.stat().st_size / 1000:.0f} kB", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES)
    plt.switch_backend("agg")
    for page in parser.parse_args().pages:
        if any(block.pictures for block in read_blocks(page)):
            with contextlib.redirect_stdout(io.StringIO()):
                run_page(page.resolve(), save)


if __name__ == "__main__":
    main()
