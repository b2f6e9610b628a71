"""Time everything, or the named sections, on an otherwise idle machine: python -m benchmarks [--device cuda]"""

from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import BenchmarkContext

SECTIONS = ["style", "depth", "paired", "scale", "training"]

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for name in options.sections:
        print(f"\n{name}")
        with TemporaryDirectory() as directory:
            import_module(f"benchmarks.{name}").run_benchmarks(BenchmarkContext(Path(directory), options.device))
