"""What the configure step decides about the CUDA plugin, and how it says so."""

from outside import ROOT, OutsideTest

# Answers the two questions that are put to nvcc before any code is compiled.
STAND_IN_NVCC = """#!/bin/sh
if [ "$1" = --version ]; then echo "Cuda compilation tools, release {version}, V{version}.0"; fi
if [ "$1" = --list-gpu-code ]; then printf 'sm_75\\nsm_80\\nsm_90\\n'; fi
"""

# The stand-in cannot build the plugin, so this project has only a folder in its place.
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(outer LANGUAGES NONE)
include("{root}/cmake/TenonCuda.cmake")
function(tenon_place_plugin)
endfunction()
tenon_add_cuda_plugin(plugin)
"""
PLUGIN = 'message(STATUS "architectures: ${CMAKE_CUDA_ARCHITECTURES}.")'


class Configure(OutsideTest):
    def write_tool(self, path, script):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script)
        path.chmod(0o755)
        self.addCleanup(path.unlink)

    def add_toolkit(self, version):
        self.write_tool(self.folder / "toolkit/bin/nvcc", STAND_IN_NVCC.format(version=version))

    def add_gpu(self, capability):
        self.write_tool(self.folder / "tools/nvidia-smi", f"#!/bin/sh\necho {capability}\n")

    def configure(self, *options, cuda="AUTO"):
        """Returns the one line about CUDA."""
        cuda_options = [f"-DTENON_CUDA={cuda}", f"-DCUDAToolkit_ROOT={self.folder / 'toolkit'}"]
        folders = ["-S", ROOT, "-B", self.folder / "build"]
        output = self.as_user("cmake", "-G", "Ninja", *folders, *cuda_options, *options)
        (line,) = [line for line in output.splitlines() if "CUDA" in line]
        return line

    def test_without_a_toolkit(self):
        self.assertIn("left out, because no CUDA toolkit was found", self.configure())

    def test_a_required_plugin_without_a_toolkit(self):
        with self.assertRaisesRegex(AssertionError, "TENON_CUDA is ON, but no CUDA toolkit"):
            self.configure(cuda="ON")

    def test_with_an_old_toolkit(self):
        self.add_toolkit("11.8")
        self.assertIn("older than CUDA 12.0", self.configure())

    def test_for_the_local_gpu_without_one(self):
        self.add_toolkit("12.4")
        self.assertIn("no NVIDIA driver", self.configure("-DTENON_CUDA_GPUS=LOCAL"))

    def test_for_a_local_gpu_that_is_too_old(self):
        self.add_toolkit("12.4")
        self.add_gpu("6.1")
        self.assertIn("(sm_61) is older than sm_75", self.configure("-DTENON_CUDA_GPUS=LOCAL"))

    def configure_outer_project(self, name, *options):
        self.add_toolkit("12.4")
        project = self.new_folder(f"project {name}")
        (project / "plugin").mkdir()
        (project / "CMakeLists.txt").write_text(PROJECT.format(root=ROOT))
        (project / "plugin/CMakeLists.txt").write_text(PLUGIN)
        options += (f"-DCUDAToolkit_ROOT={self.folder / 'toolkit'}",)
        return self.as_user("cmake", "-GNinja", "-S", project, "-B", project / "build", *options)

    def test_for_windows_with_headers_among_the_systems(self):
        options = ["-DTENON_CUDA=AUTO", "-DCMAKE_SYSTEM_NAME=Windows"]
        self.assertIn("no folder of their own", self.configure_outer_project("windows", *options))

    def configure_for_local_gpu(self, capability):
        self.add_gpu(capability)
        options = ["-DTENON_CUDA=ON", "-DTENON_CUDA_GPUS=LOCAL"]
        return self.configure_outer_project(capability, *options)

    def test_for_a_local_gpu_that_nvcc_knows(self):
        self.assertIn("architectures: 90a.", self.configure_for_local_gpu("9.0"))

    def test_for_a_local_gpu_that_is_newer_than_nvcc(self):
        output = self.configure_for_local_gpu("12.0")
        self.assertIn("as compute_80 PTX", output)
        self.assertIn("architectures: 80-virtual.", output)
