"""Reading a log while dsh appends to it."""

from io import BytesIO

import pytest

from ctxtray.logs.frames import Batch, compressed_batches
from tests.support.logs import frame


class GrowingFile(BytesIO):
    """A file to which `rest` is appended just after a given number of reads."""

    def __init__(self, start, rest, reads):
        super().__init__(start)
        self.rest = rest
        self.reads_left = reads

    def read(self, size=-1):
        data = super().read(size)
        self.reads_left -= 1
        if self.reads_left == 0:
            position = self.tell()
            self.seek(0, 2)
            self.write(self.rest)
            self.seek(position)
        return data


@pytest.mark.parametrize("written", [0, 3, 12])
def test_frames_that_arrive_at_any_moment_of_a_read_are_not_taken_for_damage(written):
    first, second, third = (frame({"seq": seq}) for seq in range(3))
    for reads in range(1, 10):
        file = GrowingFile(first + second[:written], second[written:] + third, reads)
        batches = list(compressed_batches(file, 0))
        assert all(isinstance(batch, Batch) for batch in batches)
        assert len(batches) in (1, 3)
