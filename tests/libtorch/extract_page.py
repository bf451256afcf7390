"""Turns the Tenon code of docs/libtorch.md into two files that page_test.cpp includes."""

import re
import sys
from pathlib import Path

BLOCK = re.compile(r"^```cpp\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A table whose last column is Tenon code, without its two lines of heading.
TABLE = re.compile(r"^\|.*\| (?:Tenon|In both) \|\n.*\n((?:\|.*\n)+)", re.MULTILINE)
CODE = re.compile(r"`([^`]+)`")


def idioms(page: str) -> list[str]:
    rows = "".join(TABLE.findall(page)).splitlines()
    return [code for row in rows for code in CODE.findall(row.split(" | ")[-1])]


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    page, folder = Path(sys.argv[1]).read_text(encoding="utf-8"), Path(sys.argv[2])
    write_if_changed(folder / "programs.inc", "\n".join(BLOCK.findall(page)))
    write_if_changed(folder / "idioms.inc", "".join(f"IDIOM({code})\n" for code in idioms(page)))


if __name__ == "__main__":
    main()
