"""Checks that no two headers define the same type, which the linker would merge without a word."""

import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NAMESPACE = re.compile(r"^namespace ([\w:]+) \{", re.MULTILINE)
TYPE = re.compile(r"^(?:struct|class|enum class|using) (\w+)(?: final)?(?: :[^;{]*)? [{=]", re.MULTILINE)


def clashes(headers: dict[str, str]) -> list[str]:
    places = defaultdict(set)
    for file, text in headers.items():
        namespace = NAMESPACE.search(text)
        for name in TYPE.findall(text):
            places[f"{namespace[1] if namespace else ''}::{name}"].add(file)
    return [f"{name} is in {' and '.join(sorted(files))}" for name, files in places.items() if len(files) > 1]


def main() -> int:
    planted = {
        "a.h": "namespace weft {\nstruct Box {};\nclass Row;",
        "b.h": "namespace weft {\nenum class Box : int {};\nclass Row final : public Base {};",
        "c.h": "namespace weft::capture {\nusing Box = int;",
    }
    assert clashes(planted) == ["weft::Box is in a.h and b.h"], clashes(planted)

    files = [
        file
        for top in ("engine", "storage", "profiler", "views", "app")
        for file in (ROOT / top).rglob("*.h")
    ]
    faults = clashes({file.relative_to(ROOT).as_posix(): file.read_text(encoding="utf-8") for file in files})
    print("\n".join(faults) or f"Each type of {len(files)} headers has a name of its own.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
