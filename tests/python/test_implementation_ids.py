"""The build's hashes of kernel sources follow exactly what a kernel is made from."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import ridgeline as rl

ROOT = Path(__file__).resolve().parents[2]


def hashes(root, settings="g++ -O2"):
    (root.parent / "settings.txt").write_text(settings)
    script = ROOT / "cmake/ImplementationIds.cmake"
    command = ["cmake", f"-DROOT={root}", "-DSETTINGS=settings.txt", "-DOUTPUT=out", "-P", script]
    subprocess.run(command, cwd=root.parent, check=True)
    return dict(re.findall(r'"(\S+)", "(\w+)"', (root.parent / "out").read_text()))


def copy_sources(root):
    for folder in ("src", "include"):
        shutil.copytree(ROOT / folder, root / folder)
    return root


@pytest.mark.parametrize(
    ("edited", "changed", "unchanged"),
    [
        ("pool.cpp", {"pool"}, {"depthwise", "matmul", "attention"}),
        ("simd/normalize.cpp", {"normalize"}, {"softmax", "reduce", "matmul"}),
        (
            "simd/gemm.cpp",
            {"matmul", "convolution", "winograd", "attention"},
            {"depthwise", "pool"},
        ),
        ("simd/math.h", {"elementwise", "softmax", "matmul"}, {"gather", "pool", "movement"}),
    ],
)
def test_an_edit_changes_the_kernels_that_are_made_from_it(tmp_path, edited, changed, unchanged):
    root = copy_sources(tmp_path / "project")
    before = hashes(root)
    with (root / "src/providers/cpu" / edited).open("a") as file:
        file.write("\n")
    moved = {Path(name).stem for name, value in hashes(root).items() if value != before[name]}
    assert changed <= moved
    assert not moved & unchanged


def test_the_flags_count_and_the_folder_does_not(tmp_path):
    here = hashes(copy_sources(tmp_path / "here"))
    there = copy_sources(tmp_path / "else where")
    assert hashes(there) == here
    assert not set(hashes(there, "g++ -O3").values()) & set(here.values())


def test_each_instruction_set_has_its_own_id():
    ids = [k["implementation_id"] for k in rl.kernels() if k["id"].startswith("cpu.gemm.")]
    assert len(set(ids)) == len(ids) > 0
