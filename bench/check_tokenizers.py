"""Checks Tenon's tokenizer against Hugging Face's `tokenizers`, or times the two on one thread.

Ids, type ids and decoded text must be equal. It runs with `tokenizers` 0.23 and 1.0. They
disagree about BERT's classes of recent characters, where Tenon follows 0.23, so 1.0 needs
--old-characters. So do the assembled pipelines, if Python has a later Unicode version than PCRE2.
"""

from __future__ import annotations

import argparse
import copy
import ctypes
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, byref, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from random import Random
from typing import Any

import tokenizers

from c_api import Handle, Library
from tokenizer_files import ASSEMBLED, PUBLISHED, Json, tokenizer_file
from tokenizer_texts import characters_of_unicode, every_character, varied_texts

ROOT = Path(__file__).resolve().parent.parent
NO_ADDED_SPECIAL, PARSE_SPECIAL, TYPE_IDS = 1, 2, 4
KEEP_SPECIAL = 1
IS_VERSION_1 = hasattr(tokenizers.Tokenizer, "compile")
PAIR_LENGTH = 41
# Version 1.0 refuses the first of these pipelines, and reads the second's regexes otherwise.
NOT_FOR_VERSION_1 = ("like-falcon", "rare-parts")

Ids = list[int]
Comparison = tuple[str, object, object, object]  # What is compared, the input, ours and theirs.


class EncodeOptions(ctypes.Structure):
    _fields_ = [("size", c_uint32), ("flags", c_uint32), ("max_length", c_size_t)]


class Encoding(ctypes.Structure):
    _fields_ = [("ids", POINTER(c_int64)), ("type_ids", POINTER(c_int64)), ("count", c_size_t)]


def sized(text: str) -> tuple[bytes, c_size_t]:
    data = text.encode()
    return data, c_size_t(len(data))


def id_list(ids: Sequence[int]) -> tuple[object, c_size_t]:
    return (c_int64 * len(ids))(*ids), c_size_t(len(ids))


class Ours(Handle):
    def __init__(self, library: Library, file: str) -> None:
        made = library.make("tenon_tokenizer_from_json", *sized(file))
        super().__init__(library, "tokenizer", made)

    def encode(self, texts: Sequence[str], flags: int, max_length: int = 0) -> tuple[Ids, Ids]:
        name = "tenon_tokenizer_encode" + ("_pair" if len(texts) == 2 else "")
        options = EncodeOptions(ctypes.sizeof(EncodeOptions), flags | TYPE_IDS, max_length)
        arguments = [part for text in texts for part in sized(text)]
        made = self.library.make(name, self.handle, *arguments, byref(options))
        owner = Handle(self.library, "encoding", made)
        encoding = ctypes.cast(owner.handle, POINTER(Encoding)).contents
        return encoding.ids[: encoding.count], encoding.type_ids[: encoding.count]

    def encode_and_drop(self, text: str) -> None:
        """With as little Python as can be, for timing."""
        data, made, functions = text.encode(), c_void_p(), self.library.functions
        if functions.tenon_tokenizer_encode(
            self.handle, data, c_size_t(len(data)), None, byref(made)
        ):
            raise RuntimeError(functions.tenon_last_error().decode())
        functions.tenon_encoding_release(made)

    def decode(self, ids: Ids, flags: int) -> str:
        return self.call_for_text("tenon_tokenizer_decode", self.handle, *id_list(ids), flags)

    def stream(self, ids: Ids) -> str:
        made = self.library.make("tenon_stream_decoder_create", self.handle, 0)
        decoder = Handle(self.library, "stream_decoder", made)
        pieces = [self.call_for_text("tenon_stream_decoder_push", made, *id_list([i])) for i in ids]
        return "".join(pieces) + self.call_for_text("tenon_stream_decoder_flush", decoder.handle)

    def call_for_text(self, name: str, *arguments: object) -> str:
        """Raises an error if the text is not whole characters."""
        text, size = c_void_p(), c_size_t()
        self.library.call(name, *arguments, byref(text), byref(size))
        owner = Handle(self.library, "string", text)
        return ctypes.string_at(owner.handle, size.value).decode()


class Theirs:
    def __init__(self, file: Json, parse_special: bool = True, max_length: int = 0) -> None:
        if max_length:
            limit = {"max_length": max_length, "strategy": "LongestFirst", "stride": 0}
            file = file | {"truncation": limit}
        self.tokenizer = tokenizers.Tokenizer.from_str(json.dumps(file))
        self.options = {}
        if IS_VERSION_1:
            self.tokenizer = self.tokenizer.compile()
            self.options = {"encode_special_tokens": not parse_special}
        else:
            self.tokenizer.encode_special_tokens = not parse_special

    def encode(self, texts: Sequence[str], add_special: bool = True) -> tuple[Ids, Ids]:
        inputs = [tuple(texts) if len(texts) == 2 else texts[0]]
        encodings = self.tokenizer.encode_batch(
            inputs, add_special_tokens=add_special, **self.options
        )
        return encodings[0].ids, encodings[0].type_ids

    def encode_and_drop(self, text: str) -> None:
        """By the quickest call that each version has."""
        if IS_VERSION_1:
            self.tokenizer.encode(text)
        else:
            self.tokenizer.encode_batch_fast([text])


def without_special_pieces(file: Json) -> Json:
    """`tokenizers` lets a Unigram model find "</s>" in text by itself, which Tenon must not."""
    if not isinstance(file["model"]["vocab"], list):
        return file
    file = copy.deepcopy(file)
    for token in file["added_tokens"]:
        if token["special"] and token["id"] < len(file["model"]["vocab"]):
            token["content"] += "\U0010fffd"
            file["model"]["vocab"][token["id"]][0] = token["content"]
    return file


def comparisons(library: Library, file: Json, count: int, characters: str) -> Iterator[Comparison]:
    ours, theirs = Ours(library, json.dumps(file)), Theirs(file)
    # Version 1.0 saves files in a format of its own.
    saved = Ours(library, tokenizers.Tokenizer.from_str(json.dumps(file)).to_str())
    as_text = Theirs(without_special_pieces(file), parse_special=False)
    cut = Theirs(file, max_length=PAIR_LENGTH)
    texts = varied_texts(count, characters, [token["content"] for token in file["added_tokens"]])
    random = Random(0)
    vocabulary = range(theirs.tokenizer.get_vocab_size())

    for text in texts:
        encoded = theirs.encode([text])
        ids = encoded[0]
        decoded = theirs.tokenizer.decode(ids, True)
        yield "ids", text, ours.encode([text], PARSE_SPECIAL), encoded
        yield "as text", text, ours.encode([text], NO_ADDED_SPECIAL), as_text.encode([text], False)
        yield "decoded", ids, ours.decode(ids, 0), decoded
        yield (
            "with special",
            ids,
            ours.decode(ids, KEEP_SPECIAL),
            theirs.tokenizer.decode(ids, False),
        )
        yield "streamed", ids, ours.stream(ids), decoded
        pair = [text, random.choice(texts)]
        yield "pair", pair, ours.encode(pair, PARSE_SPECIAL, PAIR_LENGTH), cut.encode(pair)
        # The first ids are single bytes, in the models that have those.
        noise = random.choices(random.choice([vocabulary, vocabulary[:300]]), k=8)
        yield "random ids", noise, ours.decode(noise, 0), theirs.tokenizer.decode(noise, True)
        if IS_VERSION_1:
            yield "saved again", text, saved.encode([text], PARSE_SPECIAL), encoded
    for text in every_character(characters):
        yield "every character", text, ours.encode([text], PARSE_SPECIAL), theirs.encode([text])


def check(library: Library, name: str, count: int, characters: str) -> bool:
    total = 0
    differences: Counter[str] = Counter()
    for what, given, ours, theirs in comparisons(library, tokenizer_file(name), count, characters):
        total += 1
        if ours != theirs:
            differences[what] += 1
            if differences[what] == 1:
                print(f"  {what}: {given!a:.300}\n    {ours!a:.300}\n    {theirs!a:.300}")
    print(f"{name}: {total} comparisons, {dict(differences) or 'none'} differ", flush=True)
    return not differences


def megabytes_a_second(encode: Callable[[str], Any], texts: Sequence[str]) -> float:
    start = time.process_time()
    for text in texts:
        encode(text)
    seconds = time.process_time() - start
    return sum(len(text.encode()) for text in texts) / seconds / 1e6


def chunks(text: str, size: int = 4000) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def time_encoding(library: Library, name: str, corpora: dict[str, list[str]]) -> None:
    """Each corpus is read once by a new tokenizer, so the caches of words start empty."""
    file = tokenizer_file(name)
    cells = []
    for corpus, texts in corpora.items():
        ours = max(
            megabytes_a_second(Ours(library, json.dumps(file)).encode_and_drop, texts)
            for _ in range(3)
        )
        theirs = max(megabytes_a_second(Theirs(file).encode_and_drop, texts) for _ in range(3))
        cells.append(f"{corpus} {ours:.1f} against {theirs:.1f}")
    print(f"{name}, in MB/s: {'; '.join(cells)}", flush=True)


def time_long_words(library: Library, name: str) -> None:
    ours = Ours(library, json.dumps(tokenizer_file(name)))
    megabyte = 1_000_000
    words = {
        "one letter": "a" * megabyte,
        "random letters": "".join(Random(0).choices("etaoinshrdlucmfwyp", k=megabyte)),
        "spaces": " " * megabyte,
        "marks": "\u0301\u0316" * (megabyte // 4),
    }
    cells = []
    for kind, word in words.items():
        small, large = (megabytes_a_second(ours.encode_and_drop, [word * n]) for n in (1, 10))
        cells.append(f"{kind} {small:.1f} and {large:.1f}")
    print(f"{name}, in MB/s for words of 1 and 10 MB: {'; '.join(cells)}", flush=True)


def read_corpora(characters: str) -> dict[str, list[str]]:
    def read(pattern: str) -> str:
        return "".join(path.read_text() for path in sorted(ROOT.glob(pattern)))

    return {
        "prose": chunks(read("docs/*.md")),
        "code": chunks(read("core/**/*.cpp")),
        "varied": chunks("\n".join(varied_texts(5000, characters, ["<s>"]))),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libtenon.so")
    parser.add_argument("--only", nargs="+", choices=[*PUBLISHED, *ASSEMBLED], metavar="NAME")
    parser.add_argument("--count", type=int, default=10_000, help="texts for each tokenizer")
    parser.add_argument("--old-characters", action="store_true", help="keep to Unicode 3.2's")
    parser.add_argument("--time", choices=["texts", "long-words"], help="time instead of checking")
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    os.environ["RAYON_NUM_THREADS"] = "1"
    library = Library(arguments.library, threads=1)
    left_out = NOT_FOR_VERSION_1 if IS_VERSION_1 else ()
    names = arguments.only or [name for name in (*PUBLISHED, *ASSEMBLED) if name not in left_out]
    characters = characters_of_unicode(arguments.old_characters)
    print(f"tokenizers {tokenizers.__version__}")

    if not arguments.time:
        failed = [name for name in names if not check(library, name, arguments.count, characters)]
        return 1 if failed else 0
    corpora = read_corpora(characters)
    for name in names:
        if arguments.time == "texts":
            time_encoding(library, name, corpora)
        else:
            time_long_words(library, name)
    return 0


if __name__ == "__main__":
    sys.exit(main())
