#!/usr/bin/env python3
"""Prints the licences and notices of all that is linked into the program of the Debian package."""

import json
import subprocess
from pathlib import Path
from typing import Any

NOTICE_NAMES = ("licen", "copying", "copyright", "notice", "unlicense")
# This build dependency holds the source of Lua, which is linked in.
C_SOURCES = {"lua-src"}

Package = dict[str, Any]


def output(*words: str) -> str:
    return subprocess.check_output(words, text=True)


def linked_packages() -> list[Package]:
    options = "--locked", "--no-default-features"
    edges = "--edges", "normal,no-proc-macro", "--prefix", "none"
    tree = output("cargo", "tree", *options, "--package", "russet", *edges)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    host = "--filter-platform", output("rustc", "--print", "host-tuple").strip()
    packages = json.loads(output("cargo", "metadata", *options, *host, "--format-version", "1"))
    return [
        it
        for it in packages["packages"]
        if it["source"] and ((it["name"], f"v{it['version']}") in linked or it["name"] in C_SOURCES)
    ]


def notices(package: Package) -> list[str]:
    """Those in its subfolders too, where a crate keeps the C library that it builds."""
    folder = Path(package["manifest_path"]).parent
    files = [it for it in folder.rglob("*") if it.name.lower().startswith(NOTICE_NAMES)]
    return [it.read_text(errors="replace").strip() for it in sorted(files) if it.is_file()]


def main() -> None:
    print("Russet contains Rust's standard library, which is under the MIT or the Apache 2.0")
    print("licence and belongs to the Rust Project's contributors, and these libraries:\n")
    users_by_text: dict[str, list[str]] = {}
    for package in linked_packages():
        name = f"{package['name']} {package['version']}"
        authors = ", ".join(package["authors"]) or package["repository"]
        print(f"{name}: {package['license']}; {authors}")
        for text in dict.fromkeys(notices(package)):
            users_by_text.setdefault(text, []).append(name)
    for text, names in users_by_text.items():
        print(f"\n{'=' * 79}\n{', '.join(names)}\n{'=' * 79}\n\n{text}")


if __name__ == "__main__":
    main()
