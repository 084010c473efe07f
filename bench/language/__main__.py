"""Times text generation beside ONNX Runtime, and prints Markdown. `python -m bench` does too."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from bench import accuracy, host, remote
from bench.engines import Settings
from bench.language import measure, models, report


def main() -> None:
    cases = {case.name: case for case in measure.CASES}
    known = [name for name in models.FILES if name not in models.PLAIN]
    parser = argparse.ArgumentParser(prog="python -m bench.language", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"default: {' '.join(measure.MODELS)}")
    add("--case", action="append", choices=cases, help="may be repeated; default: all")
    add("--threads", type=int, default=host.physical_cores(), help="default: %(default)s")
    add("--rounds", type=int, default=3, help="default: %(default)s")
    add("--json", type=Path, metavar="FILE", help="also write the results there")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in known]:
        parser.error(f"no model {unknown[0]}; there are {', '.join(known)}")
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")

    chosen = [case for name, case in cases.items() if name in (arguments.case or cases)]
    results = [
        measure.measure(model, Settings(arguments.threads), arguments.rounds, chosen)
        for model in arguments.models or measure.MODELS
    ]
    print(f"{host.cpu_name()}, threads: {arguments.threads}.\n\n{report.section(results)}")
    if arguments.json:
        arguments.json.write_text(json.dumps(results, default=asdict, indent=2) + "\n")


if __name__ == "__main__":
    try:
        main()
    except (accuracy.MismatchError, remote.RemoteError) as error:
        sys.exit(f"error: {error}")
