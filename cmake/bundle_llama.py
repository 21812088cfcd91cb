"""Copy llama.cpp's libraries beside the extensions, under names of their own.

The loader reuses any library that is already loaded under the same name, so with their usual names
ours and those of another package in the same process would be mixed up.
"""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

# Back ends keep their names, since ggml finds them by name and opens them by path.
LINKED = re.compile(r"^lib(llama|mtmd|ggml|ggml-base)(\.[\d.]*(so|dylib)[\d.]*)$")


def own_name(name: str) -> str:
    return LINKED.sub(r"lib\1_local_inference.\3", name)


def run(*command: object) -> str:
    return subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def relink_elf(file: Path, folder: str) -> None:
    for needed in run("patchelf", "--print-needed", file).split():
        if own_name(needed) != needed:
            run("patchelf", "--replace-needed", needed, own_name(needed), file)
    run(
        "patchelf",
        "--set-soname",
        file.name if "local_inference" in file.name else f"local_inference_{file.name}",
        file,
    )
    run("patchelf", "--set-rpath", f"$ORIGIN{folder}", file)


def relink_mach_o(file: Path, folder: str) -> None:
    for needed in re.findall(r"^\t(.+) \(", run("otool", "-L", file), re.MULTILINE):
        if (name := own_name(Path(needed).name)) != Path(needed).name:
            run("install_name_tool", "-change", needed, f"@loader_path{folder}/{name}", file)
    if file.suffix == ".dylib":
        run("install_name_tool", "-id", f"@loader_path/{file.name}", file)
    run("codesign", "--force", "--sign", "-", file)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("package", type=Path)
    parser.add_argument("--libraries", type=Path, nargs="+")
    parser.add_argument("--extensions", nargs="+")
    arguments = parser.parse_args()
    folder = arguments.package / "lib"
    folder.mkdir(exist_ok=True)
    libraries = [Path(shutil.copy(library, folder / own_name(library.name))) for library in arguments.libraries]
    if sys.platform == "win32":
        return
    relink = relink_mach_o if sys.platform == "darwin" else relink_elf
    for library in libraries:
        relink(library, "")
    for extension in arguments.extensions:
        relink(arguments.package / extension, "/lib")


if __name__ == "__main__":
    main()
