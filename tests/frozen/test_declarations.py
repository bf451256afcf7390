"""Every function, constant and field of the frozen headers means today what it meant then."""

import ctypes
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

RELEASE = Path(__file__).parent / "0.1/include"
PLUGIN_ABI = Path(__file__).parent / "plugin-abi-2/include"
CURRENT = Path(__file__).parents[2] / "include"

FUNCTION = re.compile(r"^TENON_API [^;(]*\b(tenon_\w+)\([^;]*;", re.MULTILINE)
CONSTANT = re.compile(r"\b(TENON_\w+) = ")
STRUCT = re.compile(r"^typedef struct (tenon_\w+) \{(.*?)^\}", re.MULTILINE | re.DOTALL)
# The members of a nested union are indented further, and are left out.
FIELD = re.compile(r"^  (?=\S)(?:[^;(\n]*\(\*(\w+)\)|[^;(\n]*?(\w+)(?:\[\w+\])?;)", re.MULTILINE)


def declarations(headers):
    text = "".join(map(Path.read_text, sorted(headers.rglob("*.h"))))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def run(headers, source):
    includes = ["stdio.h", "tenon/plugin.h"]
    if (headers / "tenon/tenon.h").exists():
        includes.append("tenon/tenon.h")
    source = "".join(f"#include <{name}>\n" for name in includes) + source
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        command = ["cc", "-I", headers, "-x", "c", "-", "-o", program]
        subprocess.run(command, input=source, text=True, check=True)
        return subprocess.check_output([program], text=True).splitlines()


def offsets(headers):
    return [
        f"offsetof({struct}, {slot or field})"
        for struct, body in STRUCT.findall(declarations(headers))
        for slot, field in FIELD.findall(body)
    ]


def fixed_sizes(headers):
    return [
        f"sizeof({struct})"
        for struct, body in STRUCT.findall(declarations(headers))
        if body.split()[:2] != ["uint32_t", "size;"]
    ]


class Declarations(unittest.TestCase):
    def check_unchanged(self, frozen, expressions, at_least):
        self.assertGreater(len(expressions), at_least)
        lines = "".join(f'printf("{each} is %ld\\n", (long){each});\n' for each in expressions)
        source = f"int main(void) {{\n{lines}}}"
        self.assertEqual(run(CURRENT, source), run(frozen, source))

    def test_functions_are_still_exported_with_their_types(self):
        functions = list(FUNCTION.finditer(declarations(RELEASE)))
        self.assertGreater(len(functions), 100)
        library = ctypes.CDLL(os.environ["TENON_LIBRARY"])
        self.assertEqual([each[1] for each in functions if not hasattr(library, each[1])], [])
        # C refuses a second declaration that differs from the first.
        run(CURRENT, "\n".join(each[0] for each in functions) + "int main(void) {}")

    def test_constants_keep_their_values(self):
        constants = CONSTANT.findall(declarations(RELEASE))
        constants.remove("TENON_PLUGIN_ABI_VERSION")
        self.check_unchanged(RELEASE, constants, at_least=200)
        self.check_unchanged(PLUGIN_ABI, CONSTANT.findall(declarations(PLUGIN_ABI)), at_least=100)

    def test_fields_keep_their_places(self):
        self.check_unchanged(RELEASE, offsets(RELEASE), at_least=150)
        self.check_unchanged(PLUGIN_ABI, offsets(PLUGIN_ABI), at_least=100)

    def test_only_structs_that_give_their_size_grow(self):
        self.check_unchanged(RELEASE, fixed_sizes(RELEASE), at_least=20)
        self.check_unchanged(PLUGIN_ABI, fixed_sizes(PLUGIN_ABI), at_least=20)
