"""Redraws docs/speed.svg from the tables of docs/performance.md that have a Ratio column."""

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH = 720
LABEL_WIDTH = 250
PIXELS_PER_RATIO = 130
ROW_HEIGHT = 22
FASTER, SLOWER = "#2a7f62", "#b5482f"


@dataclass(frozen=True)
class Panel:
    title: str
    ratios: dict[str, float]


def cells_of(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip("|").split("|")]


def read_panels(page: str) -> list[Panel]:
    panels = []
    for section in re.split(r"^#+ ", page, flags=re.MULTILINE):
        lines = section.splitlines()
        table = [cells_of(line) for line in lines if line.startswith("|")]
        if table and "Ratio" in table[0]:
            column = table[0].index("Ratio")
            panels.append(Panel(lines[0], {row[0]: float(row[column]) for row in table[2:]}))
    return panels


def draw_text(x: float, row: int, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{row * ROW_HEIGHT + 15}" {style}>{escape(text)}</text>'


def draw_bar(row: int, label: str, ratio: float) -> list[str]:
    length = ratio * PIXELS_PER_RATIO
    place = f'x="{LABEL_WIDTH}" y="{row * ROW_HEIGHT + 3}" width="{length:.0f}" height="16"'
    return [
        draw_text(LABEL_WIDTH - 8, row, label, 'text-anchor="end"'),
        f'<rect {place} fill="{FASTER if ratio >= 1 else SLOWER}"/>',
        draw_text(LABEL_WIDTH + length + 6, row, f"{ratio:.2f}\N{MULTIPLICATION SIGN}"),
    ]


def draw_panel(row: int, panel: Panel) -> list[str]:
    shapes = [draw_text(8, row, panel.title, 'font-weight="bold"')]
    for offset, (label, ratio) in enumerate(panel.ratios.items(), start=1):
        shapes += draw_bar(row + offset, label, ratio)
    peer = LABEL_WIDTH + PIXELS_PER_RATIO
    line = f"M{peer} {(row + 1) * ROW_HEIGHT}v{len(panel.ratios) * ROW_HEIGHT}"
    return [*shapes, f'<path d="{line}" stroke="black" stroke-dasharray="3"/>']


def main() -> None:
    shapes = []
    row = 0
    for panel in read_panels((DOCS / "performance.md").read_text()):
        shapes += draw_panel(row, panel)
        row += len(panel.ratios) + 2
    size = f'width="{WIDTH}" height="{(row - 1) * ROW_HEIGHT + 4}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
        f'<rect {size} fill="white"/>',
        *shapes,
        "</svg>",
    ]
    (DOCS / "speed.svg").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
