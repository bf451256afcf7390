"""Runs clang-tidy on the sources that have not already passed with the same content.

A pass is remembered under a hash of the tool's version, its configuration, the flags, and every
file that the source includes. The checkout's own path is left out, so checkouts share results.

In a unity build, a source is checked with the rest of its group. Most of the time goes on the
standard headers, which a group reads once.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = "clang-tidy-14"
# Clang does not know the first; the second would make the result depend on a build option.
DROPPED_FLAGS = {"-fno-gnu-unique", "-Werror"}


@dataclass(frozen=True)
class Unit:
    source: Path
    compiler: str
    flags: tuple[str, ...]


def sources_of(unit: Unit) -> list[Path]:
    if unit.source.parent.name != "Unity":
        return [unit.source]
    included = re.findall(r'#include "(.+)"', unit.source.read_text())
    return [Path(name).resolve() for name in included]


def read_units(build: Path) -> dict[Path, Unit]:
    database = build / "compile_commands.json"
    if not database.exists():
        sys.exit(f"{database} is missing: run `cmake --preset lint` first")
    units: dict[Path, Unit] = {}
    for entry in json.loads(database.read_text()):
        compiler, *arguments = shlex.split(entry["command"])
        flags = [flag for flag in arguments[: arguments.index("-o")] if flag not in DROPPED_FLAGS]
        unit = Unit(Path(entry["file"]).resolve(), compiler, tuple(flags))
        for source in sources_of(unit):
            units.setdefault(source, unit)
    return units


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest_of(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@functools.cache
def settings_for(folder: Path) -> str:
    version = output_of(CLANG_TIDY, "--version").splitlines()[0]
    configurations = (parent / ".clang-tidy" for parent in (folder, *folder.parents))
    return version + "".join(path.read_text() for path in configurations if path.exists())


def fingerprint(unit: Unit, build: Path) -> str:
    command = "\0".join([*unit.flags, str(unit.source)])
    portable_command = command.replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    digest = hashlib.sha256((settings_for(unit.source.parent) + portable_command).encode())
    rule = output_of(unit.compiler, *unit.flags, "-M", "-MT", "target", unit.source)
    for path in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update(digest_of(path))
    return digest.hexdigest()


def passes(unit: Unit, build: Path, cache: Path) -> bool:
    try:
        stamp = cache / fingerprint(unit, build)
        if not stamp.exists():
            output_of(CLANG_TIDY, "--quiet", unit.source, "--", *unit.flags)
            stamp.touch()
    except subprocess.CalledProcessError as failure:
        print(failure.stdout + failure.stderr, flush=True)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    known = read_units(options.build)
    units = set()
    for source in options.sources:
        if unit := known.get(source.resolve()):
            units.add(unit)
        else:
            print(f"skipped {source}: it is not part of the build in {options.build}")

    options.cache.mkdir(parents=True, exist_ok=True)
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda unit: passes(unit, options.build, options.cache), units))
    print(f"{sum(results)} of {len(results)} translation units passed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
