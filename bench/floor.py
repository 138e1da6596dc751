"""The floor: a process that only decompresses a home's logs, on one thread."""

# Importing pathlib, or anything of ours, would raise the floor.
# ruff: noqa: PTH123

import os
import sys

import zstandard


def main(home: str) -> None:
    for folder, _folders, names in os.walk(home):
        for name in names:
            with open(f"{folder}/{name}", "rb") as file:
                reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
                while reader.read(1 << 17):
                    pass


if __name__ == "__main__":
    main(sys.argv[1])
