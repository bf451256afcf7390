"""Seeded texts that try a tokenizer: many scripts, emoji, marks, runs of spaces and code."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Sequence
from functools import cache
from random import Random

SENTENCES = (
    "The quick brown fox doesn't jump; I'm sure they've seen it, we'll say she'd DON'T.",
    "Voilà l'été où Noël coûte 1 234,56 € — « déjà vu », œuvre naïve.",
    "Die Straße ist GROẞ, İstanbul'da ılık; Łódź, Příliš žluťoučký kůň.",
    "Tiếng Việt có nhiều dấu thanh điệu.",
    "Съешь же ещё этих мягких французских булок, ЇЖАК.",
    "ΟΔΥΣΣΕΥΣ και ο κόσμος, ᾅδης;",
    "مَرْحَبًا بالعالم ١٢٣، ﷺ می‌خواهم",
    "שָׁלוֹם עולם, מה שלומך?",
    "नमस्ते दुनिया, क्षत्रिय ज़िंदगी १२३। বাংলা ভাষা தமிழ் മലയാളം తెలుగు",
    "สวัสดีชาวโลก น้ำ ພາສາລາວ ខ្មែរ မြန်မာ",
    "你好，世界。我们在２０２４年学习𠮷野家",
    "こんにちは、カタカナとﾊﾝｶｸｶﾞﾅ㍿です。",
    "안녕하세요 세계, 한국어 ㄱㄴㄷ",
    "ሰላም ዓለም გამარჯობა Բարեւ",
    "ﬁne ﬂow ½ x² Ⅷ ① ™ ℃ Å ｆｕｌｌ 𝐛𝐨𝐥𝐝 …",
    "😀 👍🏽 👨‍👩‍👧‍👦 🇯🇵🇧🇷 ❤️ 1️⃣ 🏳️‍🌈 🫠",
    "def f(x_1, *args):\n\tif x_1 >= 0x1F:\n        return {'a': [1.5e-3, None]}  # ok\r\n",
    '#include <map>\nint main() { std::cout << "a\\n"; for (;;) i++; } /* == != && */',
    '<a href="https://example.com/a?b=1&c=%20">user@example.com</a> $5.00 12:30 2024-01-31',
    "1234567890 3.14159 1,000,000 000 ----- ...... !!!??? ##ing ▁under Ġspace <0x41> </w>",
)
SPACES = " " * 12 + "\t\n\n\r\x0b\x0c\x1c\x85\xa0\u1680\u180e\u2003\u2028\u202f\u3000"
INVISIBLE = "\x00\x01\x7f\xad\u200b\u200c\u200d\u200e\u2060\ufe0f\ufeff\ufffd\ue000"


def characters_of_unicode(only_old: bool) -> str:
    """Those of this Python's version, or those that have kept their category since Unicode 3.2."""

    def is_wanted(character: str) -> bool:
        category = unicodedata.category(character)
        is_old = unicodedata.ucd_3_2_0.category(character) == category
        return category not in ("Cn", "Cs", "Co") and (is_old or not only_old)

    return "".join(filter(is_wanted, map(chr, range(sys.maxunicode + 1))))


@cache
def marks_among(characters: str) -> str:
    return "".join(c for c in characters if unicodedata.category(c).startswith("M"))


def fragment(random: Random, characters: str, tokens: Sequence[str]) -> str:
    sentence = random.choice(SENTENCES)
    start = random.randrange(len(sentence))
    excerpt = sentence[start : start + random.randint(1, 40)]
    match random.randrange(14):
        case 0:
            return unicodedata.normalize("NFD", excerpt)
        case 1:
            return excerpt.upper()
        case 2:
            return random.choice(SPACES) * random.randint(1, 20)
        case 3:
            return "".join(random.choices(SPACES + INVISIBLE, k=random.randint(1, 4)))
        case 4:
            common = [chr(code) for code in range(0x300, 0x370)]
            chosen = random.choices(
                random.choice([common, marks_among(characters)]), k=random.randint(1, 4)
            )
            return sentence[start] + "".join(chosen)
        case 5:
            # Neighbours are of one script. Most of the early ones are not ideographs.
            first = random.randrange(random.choice([12_000, len(characters)]))
            return "".join(random.choices(characters[first : first + 100], k=random.randint(1, 12)))
        case 6:
            return excerpt[: random.randint(1, 3)] * random.choice([2, 3, 7, 30, 150])
        case 7:
            token = random.choice(tokens)
            return random.choice([token, token, token[:-1], token.lower()])
        case _:
            return excerpt


def varied_texts(count: int, characters: str, tokens: Sequence[str]) -> list[str]:
    """Some of them spell the given tokens, whole or in part."""
    random = Random(0)
    return [
        "".join(
            fragment(random, characters, tokens) + random.choice(["", " "])
            for _ in range(random.randrange(12))
        )
        for _ in range(count)
    ]


def every_character(characters: str) -> list[str]:
    """Each is tried inside a word, before a mark and after a digit."""
    return [
        " ".join(f"a{c}b {c}\u0316 1{c}." for c in characters[start : start + 64])
        for start in range(0, len(characters), 64)
    ]
