"""The first program as one file, linked as tightly as a user might."""

import os
import shutil
from pathlib import Path

from outside import FIRST_PROGRAM, LIBDIR, MEGABYTE, SYSTEM_LIBRARIES, OutsideTest, needed_libraries

TIGHT = ["-O2", "-flto", "-Wl,--as-needed", "-Wl,--gc-sections", "-s"]
# From Tenon's tokenizer, from PCRE2 and from utf8proc.
TOKENIZER_TEXTS = [b"BertPreTokenizer", b"match limit exceeded", b"Invalid UTF-8 string"]


class StaticProgram(OutsideTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        prefix = cls.install_and_move()
        cls.program = cls.new_folder("shipped") / "first_program"
        inputs = ["-I", prefix / "include", FIRST_PROGRAM, prefix / LIBDIR / "libtenon.a"]
        cls.as_user("c++", "-std=c++17", *TIGHT, *inputs, "-o", cls.program)
        cls.archive = (prefix / LIBDIR / "libtenon.a").read_bytes()
        shutil.rmtree(prefix)

    def test_is_at_most_five_megabytes(self):
        self.assertLessEqual(self.program.stat().st_size, 5 * MEGABYTE)

    def test_carries_no_tokenizer(self):
        program = self.program.read_bytes()
        for text in TOKENIZER_TEXTS:
            self.assertTrue(text in self.archive, text)
            self.assertFalse(text in program, text)

    def test_carries_no_generation(self):
        self.assertTrue(b"genai_config.json" in self.archive)
        self.assertFalse(b"genai_config.json" in self.program.read_bytes())

    def test_carries_no_derivatives(self):
        self.assertTrue(b"reads quantised values" in self.archive)
        self.assertFalse(b"reads quantised values" in self.program.read_bytes())

    def test_needs_only_system_libraries(self):
        self.assertLessEqual(needed_libraries(self.program), SYSTEM_LIBRARIES)

    def test_uses_a_plugin_while_it_lies_beside_it(self):
        plugin = Path(os.environ["TENON_BUILD_DIR"], "examples/c_backend/libtenon-plain.so")
        dropped_in = Path(shutil.copy(plugin, self.program.parent))
        self.check_first_program(self.program, "plain:0")
        dropped_in.unlink()
        self.check_first_program(self.program, "cpu")
