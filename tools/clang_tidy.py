"""Runs clang-tidy on the project's C++ files in a finished build.

A file's clean result is remembered outside the checkout until the file, a header that it includes,
its flags, the configuration or clang-tidy itself changes. The other files of a folder are checked
as one translation unit, as in cmake/Unity.cmake, since most of the time goes into their headers.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ridgeline/clang-tidy"

# The compiler's own warnings are GCC's business, and some of its flags are unknown to Clang.
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-w", f"--config-file={ROOT}/.clang-tidy"]

# Clang cannot read the header that GCC precompiled.
PRECOMPILED = re.compile(r" -include \S*cmake_pch\.hxx")

# A file that sets the compiler's target or a library's macros would do so for its neighbours.
KEEPS_APART = re.compile(r"^(#pragma (GCC|clang)|#define XXH|HWY_BEFORE|int main|extern .C.)", re.M)

Command = dict[str, str]
Job = tuple[Command, Path]  # With the cache entry that its success writes.


def own_commands(build: Path) -> dict[Path, Command]:
    """One for each file, even where it is compiled for several instruction sets."""
    commands: dict[Path, Command] = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        file = Path(command["file"]).resolve()
        if file.is_relative_to(ROOT) and file.relative_to(ROOT).parts[0] not in ("build", ".venv"):
            line = PRECOMPILED.sub("", command["command"])
            commands.setdefault(file, command | {"command": line})
    return commands


def dependencies(build: Path) -> dict[Path, set[Path]]:
    """Each source file with all that it includes, as the compiler reported them to Ninja."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    locate = functools.cache(lambda line: (build / line.strip()).resolve())
    found: dict[Path, set[Path]] = {}
    for record in listing.split("\n\n"):
        if files := [locate(line) for line in record.splitlines()[1:]]:
            found.setdefault(files[0], set()).update(files)
    return found


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def cache_entry(version: str, command: Command, includes: set[Path]) -> Path:
    inputs = [*includes, ROOT / ".clang-tidy"]
    key = "\n".join([version, *TIDY, command["command"], *sorted(map(digest, inputs))])
    return CACHE / hashlib.sha256(key.replace(str(ROOT), "").encode()).hexdigest()


def flags_of(command: Command) -> str:
    return command["command"].partition(" -o ")[0]


def units(jobs: list[Job]) -> list[list[Job]]:
    """The largest first, so that no core is left with one at the end."""
    groups: dict[tuple[Path, str], list[Job]] = {}
    for command, entry in jobs:
        file = Path(command["file"])
        place = file if KEEPS_APART.search(file.read_text(encoding="utf-8")) else file.parent
        groups.setdefault((place, flags_of(command)), []).append((command, entry))
    return sorted(groups.values(), key=len, reverse=True)


def lint(unit: list[Job]) -> bool:
    first = unit[0][0]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "unit.cpp"
        source.write_text("".join(f'#include "{it["file"]}"  // NOLINT\n' for it, _ in unit))
        command = first | {"file": str(source), "command": f"{flags_of(first)} -c {source}"}
        (Path(folder) / "compile_commands.json").write_text(json.dumps([command]))
        result = subprocess.run(
            [*TIDY, "-p", folder, source], capture_output=True, text=True, check=False
        )
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    for _, entry in unit:
        entry.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT], help="files or folders")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    version = subprocess.check_output([TIDY[0], "--version"], text=True).splitlines()[0]
    includes = dependencies(arguments.build)
    chosen = {
        file: command
        for file, command in own_commands(arguments.build).items()
        if any(file.is_relative_to(path.resolve()) for path in arguments.paths)
    }
    if unbuilt := sorted(chosen.keys() - includes.keys()):
        parser.error(f"{unbuilt[0]} has not been compiled; run `make build` first")
    jobs = [(it, cache_entry(version, it, includes[file])) for file, it in chosen.items()]
    stale = [(command, entry) for command, entry in jobs if not entry.exists()]
    print(f"clang-tidy: {len(stale)} files to check, {len(jobs) - len(stale)} clean", flush=True)

    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lint, units(stale)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
