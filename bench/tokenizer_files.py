"""Published tokenizer.json files, and other families' pipelines around their vocabularies."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub

Json = dict[str, Any]

PUBLISHED = {
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "bert": "google-bert/bert-base-uncased",
    "multilingual-bert": "google-bert/bert-base-multilingual-cased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "t5": "google-t5/t5-small",
    "whisper": "openai/whisper-tiny",
    "flan-t5": "google/flan-t5-small",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
}

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA_3_REGEX = (
    CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES
)
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def published(name: str) -> Json:
    path = huggingface_hub.hf_hub_download(PUBLISHED[name], "tokenizer.json")
    file: Json = json.loads(Path(path).read_bytes())
    return file | {"truncation": None, "padding": None}


def step(kind: str, **fields: object) -> Json:
    return {"type": kind, **fields}


def split(pattern: Json, behavior: str = "Isolated", invert: bool = False) -> Json:
    return step("Split", pattern=pattern, behavior=behavior, invert=invert)


def replace(pattern: Json, content: str) -> Json:
    return step("Replace", pattern=pattern, content=content)


def byte_level(use_regex: bool = False, add_prefix_space: bool = False) -> Json:
    return step(
        "ByteLevel", add_prefix_space=add_prefix_space, trim_offsets=True, use_regex=use_regex
    )


def normalizers(*steps: Json) -> Json:
    return {"normalizer": step("Sequence", normalizers=steps)}


def pre_tokenizers(*steps: Json) -> Json:
    return {"pre_tokenizer": step("Sequence", pretokenizers=steps)}


def added_token(content: str, token_id: int, **flags: bool) -> Json:
    defaults = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": token_id, "content": content} | defaults | flags


def with_bpe(tokens: list[str], merges: list[list[str]], **options: object) -> Json:
    """The first three tokens are special, and the second starts every text."""
    vocab = {token: i for i, token in enumerate(dict.fromkeys(["<unk>", "<s>", "</s>", *tokens]))}
    usable = [[a, b] for a, b in merges if a in vocab and b in vocab and a + b in vocab]
    return {
        "version": "1.0",
        "added_tokens": [added_token(t, i, special=True) for i, t in enumerate(list(vocab)[:3])],
        "post_processor": step("BertProcessing", cls=["<s>", 1], sep=["</s>", 2]),
        "model": step("BPE", vocab=vocab, merges=usable, unk_token="<unk>", **options),
    }


def llama_3() -> Json:
    file = published("gpt2") | pre_tokenizers(split({"Regex": LLAMA_3_REGEX}), byte_level())
    file["model"] |= {"ignore_merges": True, "merges": file["model"]["merges"][:20_000]}
    steps = [byte_level(), published("t5")["post_processor"]]
    return file | {"post_processor": step("Sequence", processors=steps)}


def qwen() -> Json:
    regex = LLAMA_3_REGEX.replace(r"\p{N}{1,3}", r"\p{N}")
    file = published("whisper") | normalizers(step("NFC"))
    return file | pre_tokenizers(split({"Regex": regex}), byte_level())


def falcon() -> Json:
    return published("gpt2") | pre_tokenizers(
        step("Punctuation", behavior="Contiguous"),
        byte_level(use_regex=True),
        step("Digits", individual_digits=False),
        split({"Regex": "[0-9][0-9][0-9]"}),
    )


def bloom() -> Json:
    regex = r" ?[^(\s|[.,!?…。，、।۔،])]+"
    return published("gpt2") | pre_tokenizers(split({"Regex": regex}), byte_level())


def prefix_space() -> Json:
    return published("roberta") | {"pre_tokenizer": byte_level(True, add_prefix_space=True)}


def llama_2() -> Json:
    model = published("gpt2")["model"]
    tokens = [t for t in (t.replace("Ġ", "▁") for t in model["vocab"]) if t.strip("▁").isascii()]
    merges = [merge.replace("Ġ", "▁").split(" ") for merge in model["merges"]]
    # Llama ranks its runs of spaces so that a merge can bring about one of a lower rank.
    runs = [["▁" * left, "▁" * right] for left in (4, 3, 2, 1) for right in (2, 1)]
    tokens += ["▁" * count for count in range(2, 7)]
    file = with_bpe(BYTE_TOKENS + tokens, merges + runs, byte_fallback=True, fuse_unk=True)
    decoders = [
        replace({"String": "▁"}, " "),
        step("ByteFallback"),
        step("Fuse"),
        step("Strip", content=" ", start=1, stop=0),
    ]
    file |= normalizers(step("Prepend", prepend="▁"), replace({"String": " "}, "▁"))
    return file | {"decoder": step("Sequence", decoders=decoders)}


def mistral() -> Json:
    metaspace = step("Metaspace", replacement="▁", prepend_scheme="first", split=False)
    return llama_2() | {"normalizer": None, "pre_tokenizer": metaspace}


def gemma() -> Json:
    file = llama_2() | normalizers(replace({"String": " "}, "▁"))
    file["decoder"]["decoders"].pop()
    return file | pre_tokenizers(split({"String": " "}, "MergedWithPrevious"))


def clip() -> Json:
    model = published("gpt2")["model"]
    tokens = [token + end for token in model["vocab"] for end in ("", "</w>")]
    merges = [(merge + end).split(" ") for merge in model["merges"] for end in ("</w>", "")]
    regex = r"<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
    file = with_bpe(tokens, merges, end_of_word_suffix="</w>")
    file |= normalizers(step("NFC"), replace({"Regex": r"\s+"}, " "), step("Lowercase"))
    file |= pre_tokenizers(split({"Regex": regex}, "Removed", True), byte_level(use_regex=True))
    return file | {"decoder": byte_level()}


def albert() -> Json:
    """With byte fallback, which ALBERT itself lacks."""
    file = published("flan-t5")
    file["model"] |= {"byte_fallback": True}
    file["model"]["vocab"] += [[token, 0.0] for token in BYTE_TOKENS]
    strip = step("Strip", strip_left=True, strip_right=True)
    steps = [step("Nmt"), step("NFKD"), step("StripAccents"), step("Lowercase"), strip]
    return file | normalizers(*steps, file["normalizer"])


def rare_parts() -> Json:
    """Regexes that PCRE2 would read otherwise, and added tokens with each option."""
    file = clip() | normalizers(step("NFKC"), replace({"Regex": r"^\h{2}?|\b$"}, "_"))
    file |= pre_tokenizers(
        split({"Regex": r"\p{N}{1,3}+|\p{Han}+|[^(\s|[.,!?…。])]\W{,2}"}, "MergedWithNext"),
        step("CharDelimiterSplit", delimiter="e"),
        step("Whitespace"),
    )
    size = len(file["model"]["vocab"])
    file["added_tokens"] += [
        added_token("[left]", size, lstrip=True),
        added_token("[right]", size + 1, rstrip=True, special=True),
        added_token("alone!", size + 2, single_word=True),
        added_token("[left][", size + 3),
    ]
    return file | {"decoder": step("BPEDecoder", suffix="</w>")}


ASSEMBLED: dict[str, Callable[[], Json]] = {
    "like-llama-3": llama_3,
    "like-qwen": qwen,
    "like-falcon": falcon,
    "like-bloom": bloom,
    "like-llama-2": llama_2,
    "like-mistral": mistral,
    "like-gemma": gemma,
    "like-clip": clip,
    "like-albert": albert,
    "prefix-space": prefix_space,
    "rare-parts": rare_parts,
}


def tokenizer_file(name: str) -> Json:
    return published(name) if name in PUBLISHED else ASSEMBLED[name]()
