"""The slow checks, on the archives that `make package` wrote. They need a CUDA 13 toolkit."""

import os
import re
import resource
import shutil
from pathlib import Path

from outside import (
    ARCHIVES,
    EXAMPLES,
    FIRST_PROGRAM,
    HERE,
    MEGABYTE,
    ROOT,
    OutsideTest,
    conda_environment,
    needed_libraries,
    run,
)

ARCHITECTURES = "75, 80, 90a, 100, 120"
CUDA_12_PACKAGES = [
    "cuda-version=12.9",
    "cuda-nvcc-impl",
    "cuda-cudart-dev",
    "cuda-cudart-static",
    "cuda-nvtx-dev",
]
REQUIRE_GPU = os.environ.get("TENON_REQUIRE_GPU") == "1"


def unpack(pattern, folder):
    (archive,) = ARCHIVES.glob(pattern)
    run("tar", "--extract", "--file", archive, "--directory", folder)
    return folder


def cuda_12_toolkit():
    if root := os.environ.get("CUDA12_ROOT"):
        return Path(root)
    return conda_environment("cuda-12.9", CUDA_12_PACKAGES)


class SdkTest(OutsideTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.sdk,) = unpack("tenon-*.?-linux-*.tar.gz", cls.new_folder("sdk")).iterdir()

    def check_plugin_starts(self, plugin):
        """Checks that the plugin gets as far as the driver, and returns the report."""
        report = self.as_user(self.sdk / "bin/tenon", "devices", TENON_PLUGIN_PATH=plugin.parent)
        self.assertIn(str(plugin), report)
        self.assertRegex(report, "cuda:0" if REQUIRE_GPU else "cuda:0|no NVIDIA driver")
        self.assertNotIn("libcudart", report)
        return report


class Archives(SdkTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.drop_in = unpack("tenon-*-cuda13-*.tar.gz", cls.new_folder("drop-in"))
        cls.plugin = cls.drop_in / "libtenon-cuda13.so"

    def test_a_program_built_with_the_sdk_runs_with_and_without_the_drop_in(self):
        build = self.build_against(self.sdk, HERE / "consumer", "first_program", "digits")
        self.check_consumer(build)
        has_gpu = "cuda:0" in self.check_plugin_starts(self.plugin)
        unpack("tenon-*-cuda13-*.tar.gz", build)
        self.check_first_program(build / "first_program_static", "cuda:0" if has_gpu else "cpu")
        self.check_digits(build / "digits_static")

    def test_an_extension_built_with_cuda_12_works_beside_it(self):
        build = self.build_against(self.sdk, EXAMPLES / "extension", toolkit=cuda_12_toolkit())
        self.assertTrue((build / "libsnake-cuda.so").exists())
        has_gpu = "cuda:0" in self.check_plugin_starts(self.plugin)
        model = EXAMPLES / "extension/snake.onnx"
        output = self.as_user(build / "snake_demo", model, TENON_PLUGIN_PATH=self.drop_in)
        self.assertIn("cuda:0" if has_gpu else "cpu", output)

    def test_the_plugin_has_every_architecture_in_25_megabytes(self):
        self.assertIn(f"architectures {ARCHITECTURES}".encode(), self.plugin.read_bytes())
        self.assertLessEqual(self.plugin.stat().st_size, 25 * MEGABYTE)

    def test_the_plugin_needs_only_the_libcudart_beside_it(self):
        nvidia = {name for name in needed_libraries(self.plugin) if re.match("lib(cu|nv)", name)}
        self.assertEqual(nvidia, {"libcudart"})
        self.assertIn("runpath: [$ORIGIN]", run("readelf", "--dynamic", self.plugin))
        self.assertIn(f"{self.drop_in}/libcudart.so.13", self.as_user("ldd", self.plugin))

    def test_both_carry_their_notices_and_requirements(self):
        in_sdk, in_drop_in = self.sdk / "share/doc/tenon", self.drop_in / "tenon-cuda13-notices"
        for notices in (in_sdk, in_drop_in):
            self.assertIn("Apache License", (notices / "LICENSE").read_text())
            self.assertRegex((notices / "REQUIREMENTS.txt").read_text(), r"GLIBC_2.*\nGLIBCXX_3")
        self.assertIn("MIT", (in_sdk / "third-party/libspdlog.txt").read_text())
        self.assertIn("Cambridge", (in_sdk / "third-party/libpcre2.txt").read_text())
        self.assertIn("Unicode", (in_sdk / "third-party/libutf8proc.txt").read_text())
        self.assertIn("NVIDIA", (in_drop_in / "LICENSE.libcudart").read_text())


class CompileTime(SdkTest):
    def processor_seconds_to_compile(self, source):
        def spent():
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            return usage.ru_utime + usage.ru_stime

        options = ["-std=c++17", "-I", self.sdk / "include", "-c", "-o", self.folder / "program.o"]
        times = []
        for _ in range(5):
            start = spent()
            self.as_user("c++", *options, source)
            times.append(spent() - start)
        return min(times)

    def test_the_first_program_takes_at_most_five_times_a_bare_one(self):
        bare = self.folder / "bare.cpp"
        bare.write_text("#include <iostream>\nint main() { std::cout << 6 << '\\n'; }\n")
        ours, theirs = map(self.processor_seconds_to_compile, (FIRST_PROGRAM, bare))
        print(f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.1f} times", flush=True)
        self.assertLessEqual(ours, 5 * theirs)


class PluginAlone(SdkTest):
    """With CUDA 12, and for one architecture."""

    def configure(self, build, *options):
        folders = ["-S", ROOT / "backends/cuda_plugin", "-B", build]
        finding = [f"-DCMAKE_PREFIX_PATH={self.sdk}", f"-DCUDAToolkit_ROOT={cuda_12_toolkit()}"]
        return run(
            "cmake", "-GNinja", *folders, *finding, "-DCMAKE_CUDA_ARCHITECTURES=80", *options
        )

    def test_with_nvtx_from_another_path_and_beside_the_newer_plugin(self):
        nvtx = next(cuda_12_toolkit().glob("**/include/nvtx3"))
        shutil.copytree(nvtx, self.folder / "system/nvtx3")
        build = self.folder / "with-nvtx"
        self.configure(build, f"-DTENON_NVTX_INCLUDE_DIR={self.folder / 'system'}")
        run("cmake", "--build", build)

        both = self.new_folder("both")
        older = Path(shutil.copy(build / "libtenon-cuda12.so", both))
        self.assertIn(b"with NVTX", older.read_bytes())
        self.check_plugin_starts(older)
        unpack("tenon-*-cuda13-*.tar.gz", both)
        report = self.check_plugin_starts(both / "libtenon-cuda13.so")
        self.assertLess(report.index("libtenon-cuda13.so"), report.index(older.name))

    def test_without_nvtx(self):
        build = self.folder / "without-nvtx"
        self.assertIn("ranges are left out", self.configure(build, "-DTENON_CUDA_NVTX=OFF"))
        run("cmake", "--build", build, "--target", "tenon_cuda_host")


class FetchContent(OutsideTest):
    def test_the_latest_commit(self):
        source = self.copy_project(HERE / "consumer", "first_program", "digits")
        build = source / "build"
        commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        options = [f"-DTENON_GIT_URL=file://{ROOT}", f"-DTENON_GIT_TAG={commit}"]
        options.append(f"-DCUDAToolkit_ROOT={self.folder / 'no toolkit'}")
        output = run("cmake", "-GNinja", "-S", source, "-B", build, *options)
        self.assertIn("no CUDA toolkit was found", output)
        run("cmake", "--build", build)
        self.check_consumer(build)
