"""The archives of `make package TARGET=...`, each used with its own glibc or in an emulator."""

import os
import re
import shutil
import unittest.mock
from pathlib import Path

import test_install
from outside import (
    ARCHIVES,
    DIGITS_ARGUMENTS,
    EXAMPLES,
    HERE,
    MEGABYTE,
    ROOT,
    OutsideTest,
    conda_environment,
    needed_libraries,
    run,
)

OLDEST_GLIBC = (2, 17)
GLIBC_LIBRARIES = set("ld-linux-aarch64 ld-linux-x86-64 libc libdl libm libpthread librt".split())
WINDOWS_LIBRARY = re.compile(r"(advapi32|kernel32|msvcrt|shell32|api-ms-win-core-.*)\.dll", re.I)
# The oldest GCC that has C++17, with the libstdc++ and libgcc of its day.
OLD_COMPILER_PACKAGES = ["gxx_impl_linux-64=7.5", "sysroot_linux-64=2.17"]


def needed_versions(binary):
    _, _, needs = run("readelf", "--version-info", binary).partition("Version needs section")
    return set(re.findall(r"Name: (\S+)", needs))


class Sdk:
    """What holds for every target."""

    target = None
    suffix = ""
    architectures = "75, 80, 90a, 100, 120"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.toolchain = ROOT / f"cmake/toolchains/{cls.target}.cmake"
        (cls.sdk,) = cls.unpack(f"tenon-*.?-{cls.target}.*", "sdk").iterdir()
        cls.notices = cls.sdk / "share/doc/tenon"

    @classmethod
    def unpack(cls, pattern, name):
        (archive,) = ARCHIVES.glob(pattern)
        folder = cls.new_folder(name)
        shutil.unpack_archive(archive, folder)
        return folder

    @classmethod
    def toolchain_variable(cls, name):
        script = cls.folder / "query.cmake"
        script.write_text(f'include("{cls.toolchain}")\nmessage(STATUS "${{{name}}}")\n')
        return run("cmake", "-P", script).removeprefix("-- ").strip()

    def on_target(self, *command, **variables):
        emulator = self.toolchain_variable("CMAKE_CROSSCOMPILING_EMULATOR").split(";")
        return run(*emulator, *command, environment=os.environ | variables)

    def build(self, project, *examples):
        source = self.copy_project(HERE / project, *examples)
        options = ["--toolchain", self.toolchain, f"-DCMAKE_PREFIX_PATH={self.sdk}"]
        run("cmake", "-GNinja", "-S", source, "-B", source / "build", *options)
        run("cmake", "--build", source / "build")
        # Windows has no run paths.
        for library in self.sdk.glob("bin/*.dll"):
            shutil.copy(library, source / "build")
        return source / "build"

    def check_plugin_gets_as_far_as_the_driver(self, plugin):
        command = self.sdk / f"bin/tenon{self.suffix}"
        report = self.on_target(command, "devices", TENON_PLUGIN_PATH=plugin.parent)
        self.assertRegex(report, "cuda:0|no NVIDIA driver")
        self.assertLessEqual(plugin.stat().st_size, 25 * MEGABYTE)
        self.assertTrue(f"architectures {self.architectures}".encode() in plugin.read_bytes())

    def test_the_command_runs(self):
        self.assertIn("cpu", self.on_target(self.sdk / f"bin/tenon{self.suffix}", "devices"))

    def test_a_project_links_either_library(self):
        build = self.build("consumer", "first_program", "digits")
        for kind in ("shared", "static"):
            with self.subTest(kind):
                output = self.on_target(build / f"first_program_{kind}{self.suffix}")
                self.assertEqual(output.splitlines()[-1], "6")
                output = self.on_target(build / f"digits_{kind}{self.suffix}", *DIGITS_ARGUMENTS)
                self.assertIn("10 of 10 digits correctly", output)

    def test_a_project_in_c_links_the_static_library(self):
        program = self.build("c_consumer", "c") / f"c_static{self.suffix}"
        self.assertIn("of 1 to 6: 91", self.on_target(program))

    def test_it_has_the_notices_of_what_is_linked_in(self):
        third_party = self.notices / "third-party"
        self.assertIn("Apache License", (self.notices / "LICENSE").read_text())
        self.assertIn("Cambridge", (third_party / "libpcre2.txt").read_text())
        self.assertIn("Unicode", (third_party / "libutf8proc.txt").read_text())
        self.assertIn("RUNTIME LIBRARY EXCEPTION", (third_party / "gcc-runtime.txt").read_text())


class LinuxSdk(Sdk):
    def check_needs_only_old_glibc(self, binary, *others):
        self.assertLessEqual(needed_libraries(binary), GLIBC_LIBRARIES | set(others))
        self.assertNotRegex(run("readelf", "--dynamic", binary), r"path: \[(.*:)?/")
        for version in needed_versions(binary):
            if version.startswith("libcudart"):
                continue
            self.assertRegex(version, r"^GLIBC_\d")
            self.assertLessEqual(tuple(map(int, re.findall(r"\d+", version))), OLDEST_GLIBC)

    def test_it_needs_only_an_old_glibc(self):
        self.check_needs_only_old_glibc(self.sdk / "lib/libtenon.so")
        self.check_needs_only_old_glibc(self.sdk / "bin/tenon", "libtenon")
        self.assertRegex((self.notices / "REQUIREMENTS.txt").read_text(), r":\nGLIBC_2\.1[0-7]\n$")

    def test_the_static_library_takes_nothing_from_its_hosts_libstdcxx(self):
        listing = run("nm", "--undefined-only", self.sdk / "lib/libtenon.a")
        needed = set(re.findall(r" U (\S+)", listing))
        self.assertIn("malloc", needed)
        from_cxx = {name for name in needed if re.match("_Z|__cxa_|__gxx_|__aarch64_", name)}
        self.assertLessEqual(from_cxx, {"__cxa_atexit"})

    def test_the_drop_in_gets_as_far_as_the_driver(self):
        drop_in = self.unpack(f"tenon-*-cuda13-{self.target}.*", "drop-in")
        plugin = drop_in / "libtenon-cuda13.so"
        self.check_needs_only_old_glibc(plugin, "libcudart")
        self.check_needs_only_old_glibc(drop_in / "libcudart.so.13", "libgcc_s", "libstdc++")
        self.assertIn("NVIDIA", (drop_in / "tenon-cuda13-notices/LICENSE.libcudart").read_text())
        self.check_plugin_gets_as_far_as_the_driver(plugin)


class LinuxOnX86(LinuxSdk, OutsideTest):
    target = "linux-x86_64"

    def on_target(self, program, *arguments, **variables):
        # Run as a command, the old dynamic loader would call a program's constructors twice.
        glibc = Path(self.toolchain_variable("TENON_SYSROOT"), "lib64")
        run("patchelf", "--set-interpreter", glibc / "ld-2.17.so", program)
        variables["LD_LIBRARY_PATH"] = glibc
        return run(program, *arguments, environment=os.environ | variables)

    def test_an_old_compiler_links_the_static_library_with_its_own_runtime(self):
        tools = conda_environment("gcc-7.5", OLD_COMPILER_PACKAGES) / "bin"
        program = self.folder / "digits"
        inputs = ["-I", self.sdk / "include", EXAMPLES / "digits/main.cpp"]
        libraries = [self.sdk / "lib/libtenon.a", "-pthread", "-ldl"]
        options = ["-std=c++17", "-static-libstdc++", "-static-libgcc", "-o", program]
        run(tools / "x86_64-conda-linux-gnu-g++", *inputs, *libraries, *options)
        self.assertIn("10 of 10 digits correctly", self.on_target(program, *DIGITS_ARGUMENTS))
        # An error is an exception in the library's runtime, and then one in the program's.
        with self.assertRaisesRegex(AssertionError, r"gave 1:\n(.|\n)*absent\.onnx"):
            self.on_target(program, self.folder / "absent.onnx", DIGITS_ARGUMENTS[1])


class LinuxOnX86WithThisMachinesCompiler(test_install.MovedInstall):
    @classmethod
    def setUpClass(cls):
        build = {"TENON_BUILD_DIR": str(ROOT / "build/release-linux-x86_64")}
        cls.enterClassContext(unittest.mock.patch.dict(os.environ, build))
        super().setUpClass()


class LinuxOnArm(LinuxSdk, OutsideTest):
    target = "linux-aarch64"
    architectures = "80-virtual, 87, 90a, 100, 120, 110"

    def on_target(self, *command, **variables):
        # NVIDIA's libcudart for Arm names the C++ runtime, which the sysroot lacks.
        compiler = self.toolchain_variable("CMAKE_CXX_COMPILER")
        runtime = Path(run(compiler, "-print-file-name=libstdc++.so.6").strip()).parent
        return super().on_target(*command, QEMU_SET_ENV=f"LD_LIBRARY_PATH={runtime}", **variables)


class Windows(Sdk, OutsideTest):
    target = "windows-x86_64"
    suffix = ".exe"

    def imports(self, binary):
        headers = run("x86_64-w64-mingw32-objdump", "--private-headers", binary)
        return set(re.findall(r"DLL Name: (\S+)", headers))

    def test_it_needs_only_the_systems_libraries(self):
        command = self.imports(self.sdk / "bin/tenon.exe")
        self.assertIn("tenon.dll", command)
        requirements = (self.notices / "REQUIREMENTS.txt").read_text()
        for name in self.imports(self.sdk / "bin/tenon.dll") | command - {"tenon.dll"}:
            self.assertTrue(WINDOWS_LIBRARY.fullmatch(name), name)
            self.assertIn(name.lower(), requirements.lower())

    def test_the_drop_in_is_one_library(self):
        (plugin,) = self.unpack(f"tenon-*-cuda13-{self.target}.*", "drop-in").glob("*.dll")
        for name in self.imports(plugin):
            self.assertTrue(WINDOWS_LIBRARY.fullmatch(name), name)
        self.check_plugin_gets_as_far_as_the_driver(plugin)
