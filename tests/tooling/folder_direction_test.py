"""Checks that includes and CMake targets depend one way: engine, storage <- profiler <- views <- app.

It takes the table of targets that CMakeLists.txt writes.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MAY_USE = {
    "engine": {"engine"},
    "storage": {"storage"},
    "profiler": {"engine", "storage", "profiler"},
    "views": {"engine", "storage", "profiler", "views"},
    "app": {"engine", "storage", "profiler", "views", "app"},
}
# The heavy libraries, by their headers, and the only folders that may include them.
CONFINED = {
    r"(torch|ATen|c10)/": ("engine/model/", "engine/runtime/", "app/worker/"),
    r"Q[A-Z]|Qt": ("views/qt/", "app/gui/"),
    r"imgui": ("views/imgui/", "views/qt/"),
}
INCLUDE = re.compile(r'^\s*#\s*include\s+([<"])([^>"]+)', re.MULTILINE)


def top_of(path: str) -> str:
    return path.partition("/")[0]


def include_faults(file: str, text: str) -> Iterator[str]:
    for quote, header in INCLUDE.findall(text):
        ours = top_of(header) in (*MAY_USE, "tests", "..")
        if ours and top_of(header) not in MAY_USE[top_of(file)]:
            yield f"{file} includes {header}, against the direction of the folders"
        for pattern, folders in CONFINED.items():
            if quote == "<" and re.match(pattern, header) and not file.startswith(folders):
                yield f"{file} includes {header}, which belongs in {' or '.join(folders)}"


def documented_order() -> list[str]:
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section = page.split("## Folders")[1].split("\n## ")[0]
    cells = (line.split("|")[1] for line in section.splitlines() if line.startswith("| `"))
    return [folder + "/" for cell in cells for folder in re.findall(r"`(.+?)`", cell)]


def order_faults(file: str, text: str, order: list[str]) -> Iterator[str]:
    def place_of(path: str) -> int:
        return next((place for place, folder in enumerate(order) if path.startswith(folder)), -1)

    if place_of(file) < 0:
        yield f"{file} is in a folder that docs/architecture.md does not list"
    for _, header in INCLUDE.findall(text):
        if place_of(header) > place_of(file) >= 0:
            yield f"{file} includes {header}, whose folder comes later in docs/architecture.md"


def target_faults(table: str) -> Iterator[str]:
    folders, links = {}, {}
    for line in table.splitlines():
        target, folders[target], libraries = line.split("\t")
        links[target] = set(re.findall(r"[\w-]+(?:::\w+)?", libraries.replace("Weft::", "weft_")))
    for target, folder in folders.items():
        if top_of(folder) not in MAY_USE:
            continue
        reached = [target]
        for library in reached:
            reached += links.get(library, set()).difference(reached)
        for library in links[target]:
            if folders.get(library) and top_of(folders[library]) not in MAY_USE[top_of(folder)]:
                yield f"{target} in {folder} links {library} in {folders[library]}"
        if "weft_torch" in reached and folder not in ("engine/model", "engine/runtime", "app/worker"):
            yield f"{target} links LibTorch, which only the worker may"
        if any(name.startswith("Qt6::") for name in reached) and folder not in ("views/qt", "app/gui"):
            yield f"{target} links Qt, which only the workbench may"


def main() -> int:
    order = documented_order()
    planted = [
        *include_faults("engine/a.h", '#include "storage/b.h"\n#include <QString>\n#include "engine/c.h"'),
        *target_faults("weft_a\tengine/a\tWeft::b\nweft_b\tviews/qt\tQt6::Core;$<LINK_ONLY:weft_torch>"),
        *order_faults("engine/job/a.h", '#include "engine/plan/b.h"\n#include "engine/hub/c.h"', order),
        *order_faults("engine/new/a.h", "", order),
    ]
    assert len(planted) == 8, planted

    table = Path(sys.argv[1]).read_text()
    assert "weft_data\tengine/data\t" in table, "the table of targets is not whole"
    faults = list(target_faults(table))
    for folder in MAY_USE:
        for file in [*(ROOT / folder).rglob("*.h"), *(ROOT / folder).rglob("*.cpp")]:
            name, text = file.relative_to(ROOT).as_posix(), file.read_text(encoding="utf-8")
            faults += [*include_faults(name, text), *order_faults(name, text, order)]
    print("\n".join(faults) or "Every include and target follows the direction of the folders.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
