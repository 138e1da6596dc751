"""The floor: a process that only decompresses a home's logs, on one thread. It imports nothing of ours.

floor.py HOME MODULE, where MODULE is a zstd binding; each is used in its fastest way.
"""

import os
import sys
from importlib import import_module


def main(home: str, module: str) -> None:
    zstd = import_module(module)
    for folder, _folders, names in os.walk(home):
        for name in names:
            with open(f"{folder}/{name}", "rb") as file:  # noqa: PTH123 - importing pathlib would raise the floor
                if module == "zstandard":
                    reader = zstd.ZstdDecompressor().stream_reader(file, read_across_frames=True)
                    while reader.read(1 << 17):
                        pass
                else:
                    rest = memoryview(file.read())
                    while rest:
                        size = zstd.get_frame_size(rest)
                        zstd.ZstdDecompressor().decompress(rest[:size])
                        rest = rest[size:]


if __name__ == "__main__":
    main(*sys.argv[1:])
