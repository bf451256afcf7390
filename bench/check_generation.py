"""Checks greedy tokens against those of transformers, and times decoding beside onnxruntime-genai.

It exports what is missing into --folders. optimum needs transformers 4, so --exporter may name
another Python that has optimum-onnx. Whisper is given speech from `flite`, or else --speech.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import shutil
import statistics
import subprocess
import sys
import time
import wave
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint32
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download

import c_api

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXPORTS = {
    "smol": (SMOL, "text-generation-with-past"),
    "gpt2": ("distilbert/distilgpt2", "text-generation-with-past"),
    "t5": ("google-t5/t5-small", "text2text-generation-with-past"),
    "whisper": ("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
}
STORY = "The carpenter picked up his chisel and cut a joint in the oak beam. "
PROMPTS = (
    "The carpenter picked up his chisel and",
    "def fibonacci(n):\n",
    "Übermorgen fahren wir nach 東京 🙂 und",
    "".join(f"On day {day}: {STORY}" for day in range(30)),  # More than one chunk.
)
TASKS = (
    "translate English to German: The house is wonderful, and the garden is full of apples.",
    "translate English to French: We will meet at noon tomorrow.",
    f"summarize: {STORY * 3}Then he went home, tired but proud of the roof that he had built.",
)
SENTENCES = (STORY, "We will meet at noon tomorrow, if the weather holds and the trains run.")
GREEDY = "--temperature=0"
NEW_TOKENS = 64
TIMED_TOKENS = 128


class Generation(ctypes.Structure):
    """The first fields of tenon_generation."""

    _fields_ = [
        ("size", c_uint32),
        ("stop_reason", c_int32),
        ("text", c_char_p),
        ("text_bytes", c_size_t),
        ("tokens", POINTER(c_int64)),
        ("token_count", c_size_t),
    ]


class LanguageModelOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_uint32),
        ("precision", c_int32),
        ("device", ctypes.c_void_p),
        ("variant", c_char_p),
    ]


class Tenon:
    def __init__(self, build: Path, device: str, threads: int) -> None:
        self.build, self.device, self.threads = build, device, threads

    def generate(self, folder: Path, prompt: str, *flags: str) -> Any:
        command = [f"{self.build}/bin/tenon", "generate", str(folder), f"--prompt={prompt}"]
        options = [f"--device={self.device}", f"--threads={self.threads}"]
        return json.loads(subprocess.check_output([*command, *options, "--json", *flags]))

    def tokens_for_features(self, folder: Path, features: c_api.Array) -> list[int]:
        library = c_api.Library(self.build / "lib/libtenon.so", self.threads, self.device)
        options = LanguageModelOptions(ctypes.sizeof(LanguageModelOptions), 0, library.device)
        loaded = library.make("tenon_language_model_load", bytes(folder), ctypes.byref(options))
        model = c_api.Handle(library, "language_model", loaded)
        given = c_api.Tensor.copy_of(library, features)
        made = library.make("tenon_generate_from_features", model.handle, given.handle, None)
        owner = c_api.Handle(library, "generation", made)
        generation = ctypes.cast(owner.handle, POINTER(Generation)).contents
        return list(generation.tokens[: generation.token_count])

    def transcribe(self, folder: Path, speech: Path) -> str:
        command = [self.build / "examples/transcribe", folder, speech]
        return subprocess.check_output(command, text=True).removesuffix("\n")


def export(name: str, folders: Path, exporter: str) -> Path:
    folder = folders / name
    if not any(folder.glob("*.onnx")):
        repository, task = EXPORTS[name]
        command = [exporter, "-m", "optimum.exporters.onnx", "--task", task, "--model"]
        subprocess.run([*command, snapshot_download(repository), str(folder)], check=True)
    return folder


def export_with_genai(repository: str, precision: str, folder: Path) -> Path:
    if not (folder / "genai_config.json").exists():
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
        places = ["-i", snapshot_download(repository), "-o", str(folder), "-c", f"{folder}/scratch"]
        subprocess.run([*command, "-p", precision, *places], check=True)
    return folder


def both_layouts(folder: Path) -> Iterator[Path]:
    """An encoder-decoder's folder, and then one without its merged decoder."""
    yield folder
    split = folder.with_name(f"{folder.name}-split")
    shutil.rmtree(split, ignore_errors=True)
    split.mkdir()
    for file in folder.iterdir():
        if "merged" not in file.name:
            (split / file.name).symlink_to(file.resolve())
    yield split


def load(kind: Any, name: str) -> Any:
    return kind.from_pretrained(EXPORTS[name][0], dtype=torch.float32)


def report(folder: Path, what: str, actual: object, expected: Any) -> bool:
    passed = bool(actual == expected)
    print(f"{'ok  ' if passed else 'FAIL'} {folder.name}: {len(expected)} {what}", flush=True)
    if not passed:
        print(f"  Tenon:        {actual!r}\n  transformers: {expected!r}")
    return passed


def check_text(tenon: Tenon, name: str, folders: list[Path]) -> Iterator[bool]:
    has_encoder = name == "t5"
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    model = load(kind, name)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(EXPORTS[name][0])
    prompts = TASKS if has_encoder else PROMPTS
    for prompt, penalty in [*((prompt, 1.0) for prompt in prompts), (prompts[-1], 1.3)]:
        inputs = tokenizer(prompt, return_tensors="pt")
        length = inputs["input_ids"].shape[1]
        made = model.generate(
            **inputs, max_new_tokens=NEW_TOKENS, do_sample=False, repetition_penalty=penalty
        )
        expected = made[0, 1 if has_encoder else length :].tolist()
        flags = (f"--max-tokens={NEW_TOKENS}", f"--repetition-penalty={penalty}", GREEDY)
        for folder in folders:
            actual = tenon.generate(folder, prompt, *flags)["tokens"]
            yield report(folder, f"tokens after {length}, penalty {penalty}", actual, expected)


def speak(folders: Path) -> Iterator[Path]:
    for number, sentence in enumerate(SENTENCES):
        speech = folders / f"speech{number}.wav"
        subprocess.run(["flite", "-voice", "slt", "-t", sentence, "-o", speech], check=True)
        yield speech


def read_speech(speech: Path) -> c_api.Array:
    with wave.open(str(speech)) as file:
        if (file.getframerate(), file.getnchannels(), file.getsampwidth()) != (16_000, 1, 2):
            raise ValueError(f"{speech} must be 16-bit mono at 16 kHz")
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)


def check_whisper(tenon: Tenon, folders: list[Path], speeches: list[Path]) -> Iterator[bool]:
    model = load(transformers.AutoModelForSpeechSeq2Seq, "whisper")
    processor: Any = transformers.AutoProcessor.from_pretrained(EXPORTS["whisper"][0])
    for speech in speeches:
        inputs = processor(read_speech(speech), sampling_rate=16_000, return_tensors="pt")
        made = model.generate(**inputs, do_sample=False, return_dict_in_generate=True)
        expected = made.sequences[0, 4:].tolist()  # After the start, language, task and no times.
        text = processor.tokenizer.backend_tokenizer.decode(expected)
        for folder in folders:
            actual = tenon.tokens_for_features(folder, inputs["input_features"].numpy())
            yield report(folder, f"tokens for {speech.name}", actual, expected)
            yield report(folder, "letters from transcribe", tenon.transcribe(folder, speech), text)


def genai_speeds(folder: Path, prompt: list[int], threads: int, samples: bool) -> list[float]:
    """Tokens a second, for the prompt and for decoding, after a generation that warms up."""
    import onnxruntime_genai as genai  # Here, so that the checks do without it.

    config = genai.Config(str(folder))
    session = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": session}}))
    model = genai.Model(config)
    text = genai.Tokenizer(model).create_stream()
    parameters = genai.GeneratorParams(model)
    length = len(prompt) + TIMED_TOKENS + 1
    parameters.set_search_options(min_length=length, max_length=length, do_sample=samples)
    parameters.set_search_options(temperature=0.8, top_k=50, top_p=0.9)
    for _ in range(2):
        generator = genai.Generator(model, parameters)
        start = time.perf_counter()
        generator.append_tokens(prompt)
        generator.generate_next_token()
        prompted = time.perf_counter()
        for _ in range(TIMED_TOKENS):
            generator.generate_next_token()
            text.decode(generator.get_next_tokens()[0])
    return [len(prompt) / (prompted - start), TIMED_TOKENS / (time.perf_counter() - prompted)]


def time_beside_genai(tenon: Tenon, folder: Path, rounds: int, samples: bool) -> None:
    """The two take turns, and each round gives a ratio."""
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(SMOL)
    prompt = tokenizer.encode(PROMPTS[-1])[:TIMED_TOKENS]
    flags = [f"--{bound}-tokens={TIMED_TOKENS + 1}" for bound in ("min", "max")]
    flags += ["--temperature=0.8", "--top-p=0.9"] if samples else [GREEDY]
    ours, theirs = [], []
    for _ in range(rounds):
        made = tenon.generate(folder, tokenizer.decode(prompt), *flags)
        ours.append([made["prompt_tokens_per_second"], made["tokens_per_second"]])
        theirs.append(genai_speeds(folder, prompt, tenon.threads, samples))
    for column, phase in enumerate(("prompt", "sampled" if samples else "greedy")):
        own, peer = np.array(ours)[:, column], np.array(theirs)[:, column]
        print(
            f"{phase}: {statistics.median(own):.0f} tokens a second, beside"
            f" {statistics.median(peer):.0f}; ratios {np.round(np.sort(own / peer), 2)}"
        )


def main() -> int:
    choices = [*EXPORTS, "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="holds bin, lib and examples")
    parser.add_argument("--folders", type=Path, default=Path("build/folders"))
    parser.add_argument("--exporter", default=sys.executable, help="a Python with optimum-onnx")
    parser.add_argument("--only", nargs="+", choices=choices, default=choices)
    parser.add_argument("--speech", type=Path, nargs="+", help="16-bit mono WAV files at 16 kHz")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    tenon = Tenon(arguments.build.resolve(), arguments.device, arguments.threads)
    folders: Path = arguments.folders
    folders.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(arguments.threads)
    results: list[bool] = []
    for name in arguments.only:
        if name == "speed":
            quantized = export_with_genai(SMOL, "int4", folders / "smol-int4")
            for samples in (False, True):
                time_beside_genai(tenon, quantized, arguments.rounds, samples)
            continue
        folder = export(name, folders, arguments.exporter)
        layouts = list(both_layouts(folder)) if name in ("t5", "whisper") else [folder]
        if name in ("smol", "whisper"):
            layouts.append(export_with_genai(EXPORTS[name][0], "fp32", folders / f"{name}-genai"))
        if name == "whisper":
            results += check_whisper(tenon, layouts, arguments.speech or list(speak(folders)))
        else:
            results += check_text(tenon, name, layouts)
    if results:
        print(f"{sum(results)} of {len(results)} checks passed on {tenon.device}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
