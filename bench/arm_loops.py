"""Judges the Arm kernels by their inner loops, since time under an emulator means nothing.

It takes each loop from the objects of a linux-aarch64 build, and has llvm-mca simulate it with all
its data in the first-level cache. It fails if a loop spills, or falls short of its least share of
the processor's peak.
"""

from __future__ import annotations

import argparse
import functools
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OBJECTS = "backends/cpu/CMakeFiles/tenon_cpu.dir"
LLVM = 19  # Debian 12's default, LLVM 14, takes the Neoverse N1 for a Cortex-A57.
ITERATIONS = 300


@dataclass(frozen=True)
class Processor:
    name: str
    decode_width: int  # LLVM's models have the wider limit of a later stage.
    pipelines: int  # Of 128 bits. Each starts one multiply-add or dot product in a cycle.


N1 = Processor("neoverse-n1", decode_width=4, pipelines=2)
N2 = Processor("neoverse-n2", decode_width=5, pipelines=2)
V2 = Processor("neoverse-v2", decode_width=6, pipelines=4)


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str
    functions: str  # A pattern for the names of all its forms, none of which may spill.
    multiply: str  # How the names of the instructions that do the work start.
    processors: tuple[Processor, ...]
    least_share: float = 0  # Of the first processor's peak.


FLOATS = "vector/neon.cpp"
HALVES = "half/neon.cpp"
BYTES = "quantized/vector/neon.cpp"
ALL = (N1, N2, V2)
KERNELS = [
    Kernel("float32", FLOATS, r"multiply_panel\w+<float", "fmla", ALL, 0.85),
    Kernel("float32, one row", FLOATS, "multiply_panel_pairs<float, 1>", "fmla", ALL),
    Kernel("float64", FLOATS, r"multiply_panel\w+<double", "fmla", ALL, 0.85),
    Kernel("float32, depthwise", FLOATS, r"fold_pixels<float, \(.*\)0,", "fmla", ALL),
    Kernel("One query's scores", FLOATS, "dot_row_groups", "fmla", ALL),
    Kernel("One query's values", FLOATS, "blend_row_groups", "fm", ALL),
    Kernel("float16", HALVES, "multiply_half_strip<", "fmlal", (N2, V2), 0.85),
    Kernel("float16, one row", HALVES, "multiply_half_strip<1,", "fmlal", (N2, V2)),
    Kernel("bfloat16", "vector/bfloat_neon.cpp", "multiply_tile", "bfmmla", (N2, V2), 0.85),
    Kernel("8 bits, `dotprod`", BYTES, r"Sdot>::multiply_strip", "sdot", ALL, 0.85),
    Kernel("8 bits, `i8mm`", BYTES, r"Usmmla>::multiply_strip", "usmmla", (N2, V2), 0.85),
    Kernel("8 bits, `neon`", BYTES, r"Smull>::multiply_strip", "smull", (N1,)),
    Kernel("8 bits, depthwise", BYTES, "convolve_centered", "smlal", ALL),
    Kernel("Blocks of 4 bits", BYTES, r"multiply_rounded_strip<.*Sdot>, 4,", "sdot", ALL),
    Kernel("The same, one row", BYTES, r"multiply_rounded_strip<.*Sdot>, 4, 32, 1>", "sdot", ALL),
    Kernel("Blocks of 8 bits", BYTES, r"multiply_rounded_strip<.*Sdot>, 8,", "sdot", ALL),
    Kernel("Blocks, a float row", BYTES, r"multiply_row_as<.*NeonCodeVector<., false", "fmla", ALL),
    Kernel("The same with zeros", BYTES, r"multiply_row_as<.*NeonCodeVector<., true", "fmla", ALL),
    Kernel("Levels, a float row", BYTES, r"multiply_row_as<.*::CodeVector", "fmla", ALL),
]

Listing = dict[int, str]  # A function's instructions, by address.
BRANCH = re.compile(r"^(?:b|b\.\w+|cbn?z|tbn?z)\s.*?(0x[0-9a-f]+)$")
STACK_ACCESS = re.compile(r"\[(sp|x29)\b")


@functools.cache
def disassemble(path: Path) -> dict[str, Listing]:
    options = ["--disassemble", "--demangle", "--no-show-raw-insn"]
    text = subprocess.check_output([f"llvm-objdump-{LLVM}", *options, path], text=True)
    functions: dict[str, Listing] = {}
    listing: Listing = {}
    for line in text.splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            listing = functions.setdefault(label[1], {})
        elif instruction := re.match(r"\s+([0-9a-f]+):\s+([^</]+)", line):
            listing[int(instruction[1], 16)] = instruction[2].strip()
    return functions


def inner_loops(listing: Listing) -> Iterator[list[str]]:
    """The shortest stretches that end in a branch back to their start."""
    spans = []
    for address, instruction in listing.items():
        if (branch := BRANCH.match(instruction)) and (target := int(branch[1], 16)) <= address:
            spans.append((target, address))
    for start, end in spans:
        body = [text for address, text in listing.items() if start <= address <= end]
        holds_another = any(start <= first and last < end for first, last in spans)
        if not holds_another and "ret" not in body:
            yield [re.sub("0x[0-9a-f]+$", ".", t) if BRANCH.match(t) else t for t in body]


def multiplies(kernel: Kernel, loop: list[str]) -> list[str]:
    return [instruction for instruction in loop if instruction.startswith(kernel.multiply)]


def loops_of(kernel: Kernel, build: Path) -> list[list[str]]:
    functions = disassemble(build / OBJECTS / f"{kernel.source}.o")
    loops = [
        loop
        for name, listing in functions.items()
        if re.search(kernel.functions, name)
        for loop in inner_loops(listing)
        if multiplies(kernel, loop)
    ]
    if not loops:
        sys.exit(f"{kernel.name}: {kernel.source} has no loop of {kernel.multiply}")
    return loops


def cycles_of(loop: list[str], processor: Processor) -> float:
    options = [f"-mcpu={processor.name}", f"-dispatch={processor.decode_width}"]
    command = [f"llvm-mca-{LLVM}", "-mtriple=aarch64", f"-iterations={ITERATIONS}", "-json"]
    report = json.loads(subprocess.check_output(command + options, input="\n".join(loop).encode()))
    return float(report["CodeRegions"][0]["SummaryView"]["TotalCycles"]) / ITERATIONS


def peak_of(instruction: str, processor: Processor) -> int:
    """How many start in a cycle, when none depends on another."""
    reading_one = re.sub(r"\bv\d+", "v0", instruction)
    copies = [reading_one.replace("v0", f"v{result}", 1) for result in range(1, 25)]
    return round(len(copies) / cycles_of(copies, processor))


def check_model(processor: Processor) -> None:
    for instruction in ("fmla v0.4s, v1.4s, v2.s[0]", "sdot v0.4s, v1.16b, v2.4b[0]"):
        if (peak := peak_of(instruction, processor)) != processor.pipelines:
            sys.exit(f"llvm-mca's {processor.name} starts {peak} of '{instruction}' in a cycle")


def judge(kernel: Kernel, build: Path) -> list[str]:
    """Prints a row of the table, for the loop of a whole tile, and returns the faults."""
    loops = loops_of(kernel, build)
    whole = max(loops, key=lambda loop: (len(multiplies(kernel, loop)), len(loop)))
    work = multiplies(kernel, whole)
    shares = {
        processor: len(work) / cycles_of(whole, processor) / peak_of(work[0], processor)
        for processor in kernel.processors
    }
    spills = [text for loop in loops for text in loop if STACK_ACCESS.search(text)]
    cells = [f"{shares[processor]:.0%}" if processor in shares else "" for processor in ALL]
    mnemonic = work[-1].split()[0].removesuffix("2")  # Which marks the form for high halves.
    cells = [kernel.name, f"{len(work)} `{mnemonic}` in {len(whole)}", *cells]
    print(f"| {' | '.join(cells)} | {len(spills)} |")

    faults = [f"{kernel.name}: a loop spills, with {spills[0]}"] if spills else []
    if shares[kernel.processors[0]] < kernel.least_share:
        faults.append(f"{kernel.name}: below {kernel.least_share:.0%} of the peak")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, nargs="?", default=ROOT / "build/linux-aarch64")
    build = parser.parse_args().build
    for kernel in KERNELS:
        if not (build / OBJECTS / f"{kernel.source}.o").exists():
            parser.error(f"{build} holds no build for Arm: run make test TARGET=linux-aarch64")
    subprocess.run([ROOT / "scripts/install_packages.sh", "arm-loops"], check=True)
    for processor in ALL:
        check_model(processor)

    print(f"| Product | Instructions | {' | '.join(p.name for p in ALL)} | Spills |")
    print("|---" * (3 + len(ALL)) + "|")
    if faults := [fault for kernel in KERNELS for fault in judge(kernel, build)]:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
