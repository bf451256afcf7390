"""Measures quantised and optimised files on the CPU, beside ONNX Runtime on the same file.

A quantised model magnifies the last bit of a float, so each runtime's answers are compared with the
float model's, and not with each other.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

import c_api
import varied_traffic
from varied_traffic import Run

PROMPT_LENGTH = NEW_TOKENS = 128
PHONEMES = (
    "həlˈoʊ wˈɜːld, hˌaʊ ɑːɹ juː tədˈeɪ?",
    "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps.",
    "ðɪs ɪz ɐ ʃˈɔːɹt tˈɛst ʌv spˈiːtʃ.",
    "wiː wɪl mˈiːt æt nˈuːn təmˈɑːɹoʊ.",
)


def tenon_bench(build: Path, model: Path, threads: int, *flags: str) -> Any:
    command = [f"{build}/bin/tenon", "bench", str(model), "--device=cpu", f"--threads={threads}"]
    return json.loads(subprocess.check_output([*command, "--json", *flags]))


def open_both(build: Path, model: Path, threads: int) -> dict[str, Run]:
    library = c_api.Library(build / "lib/libtenon.so", threads)
    return {
        "Tenon": c_api.Model(library, model, 1).run,
        "ONNX Runtime": varied_traffic.open_peer(model, threads),
    }


def embeddings(run: Run) -> Any:
    random = np.random.default_rng(1)
    states = []
    for length in random.integers(8, 129, 24):
        ids = random.integers(1000, 20000, (1, length))
        masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states.append(np.asarray(run({"input_ids": ids, **masks})[0])[0])
    return np.concatenate(states)


def measure_minilm(build: Path, original: Path, model: Path, threads: int, rounds: int) -> None:
    exact = embeddings(varied_traffic.open_peer(original, threads))
    for side, run in open_both(build, model, threads).items():
        error = np.linalg.norm(embeddings(run) - exact) / np.linalg.norm(exact)
        print(f"{model.stem}, {side}: relative L2 error {error:.3g}")
    workload, library = varied_traffic.WORKLOADS["minilm"], build / "lib/libtenon.so"
    outcomes = varied_traffic.take_turns(workload, model, library, threads, rounds)
    varied_traffic.report(model.stem, *outcomes)


def genai_rates(folder: Path, threads: int) -> tuple[float, float]:
    """Tokens a second, for the prompt and for decoding, after a generation that warms up."""
    import onnxruntime_genai as genai  # Here, so that the other measurements do without it.

    config = genai.Config(str(folder))
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = genai.Model(config)
    parameters = genai.GeneratorParams(model)
    length = PROMPT_LENGTH + NEW_TOKENS + 1
    parameters.set_search_options(do_sample=False, min_length=length, max_length=length)
    for _ in range(2):
        generator = genai.Generator(model, parameters)
        start = time.perf_counter()
        generator.append_tokens(np.arange(PROMPT_LENGTH) % 2)
        generator.generate_next_token()
        prompted = time.perf_counter()
        for _ in range(NEW_TOKENS):
            generator.generate_next_token()
    return PROMPT_LENGTH / (prompted - start), NEW_TOKENS / (time.perf_counter() - prompted)


def measure_decoding(build: Path, folder: Path, threads: int, rounds: int) -> None:
    flags = (f"--decode={NEW_TOKENS}", f"--prompt-length={PROMPT_LENGTH}")
    ours, theirs = [], []
    for _ in range(rounds):
        report = tenon_bench(build, folder / "model.onnx", threads, *flags)
        ours.append((1000 * PROMPT_LENGTH / report["prompt_ms"], report["tokens_per_second"]))
        theirs.append(genai_rates(folder, threads))
    for column, phase in enumerate(("prompt", "decoding")):
        own, peer = np.array(ours)[:, column], np.array(theirs)[:, column]
        print(
            f"{phase}: {np.median(own):.0f} tokens a second, beside {np.median(peer):.0f};"
            f" {np.median(own / peer):.2f} times its speed, of {np.round(own / peer, 2)}"
        )
    print(f"in use: {report['bytes_in_use'] / 1e6:.0f} MB")


def sentences(tokenizer: Path) -> list[dict[str, Any]]:
    """Kokoro's inputs, with styles near the mean of its voices."""
    vocabulary = json.loads(tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
    random = np.random.default_rng(0)
    return [
        {
            "input_ids": np.pad([vocabulary[phoneme] for phoneme in text], 1)[None],
            "style": random.normal(0, deviation, (1, 256)).astype(np.float32),
            "speed": np.ones(1, np.float32),
        }
        for deviation in (0.01, 0.03, 0.05)
        for text in PHONEMES
    ]


def measure_speech(build: Path, original: Path, model: Path, threads: int) -> None:
    """Quantising changes the durations, so speech is compared by its mean spectrum."""
    from check_published import spectrogram  # Here, since it needs more packages.

    cases = sentences(original.with_name("tokenizer.json"))

    def decibels(run: Run) -> Any:
        return 20 * np.log10([spectrogram(np.asarray(run(case)[0])).mean(0) for case in cases])

    floats = {side: decibels(run) for side, run in open_both(build, original, threads).items()}
    for side, run in open_both(build, model, threads).items():
        start = time.perf_counter()
        spectra = decibels(run)
        seconds = time.perf_counter() - start
        finite = np.isfinite(spectra).all(1).sum()
        print(f"{model.stem}, {side}: {finite} of {len(cases)} finite, in {seconds:.1f} s")
        for maker, wanted in floats.items():
            print(f"  {np.abs(spectra - wanted).mean():.2f} dB from the float model in {maker}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="holds bin and lib")
    parser.add_argument("--minilm", type=Path, nargs="+", default=[], help="the float file first")
    parser.add_argument("--kokoro", type=Path, nargs=2, help="the float file, and the quantised")
    parser.add_argument("--genai", type=Path, help="a folder that onnxruntime-genai exported")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    build, threads, rounds = arguments.build, arguments.threads, arguments.rounds
    for model in arguments.minilm[1:]:
        measure_minilm(build, arguments.minilm[0], model, threads, rounds)
    if arguments.kokoro:
        measure_speech(build, arguments.kokoro[0], arguments.kokoro[1], threads)
    if arguments.genai:
        measure_decoding(build, arguments.genai, threads, rounds)


if __name__ == "__main__":
    main()
