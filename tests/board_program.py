"""A user's program on a PYNQ board, with a stand-in for PYNQ. It scores the events on stdin in a bundle."""

import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

WORDS = Path("build/segment1")


class Buffer(np.ndarray):
    def freebuffer(self):
        self[:] = 0xFF


class Channel:
    """Like AMD's DMA, it knows only `tdata`, and `tlast` on a transfer's last word."""

    def __init__(self, stream):
        self.file = WORDS / f"{stream['name']}.hex"
        self.size = stream["payload"]["tdata"] // 8

    def transfer(self, buffer):
        assert len(buffer) > 0 and len(buffer) % self.size == 0
        self.buffer = buffer


class Sender(Channel):
    def wait(self):
        *words, last = (word[::-1].tobytes().hex() for word in self.buffer.reshape(-1, self.size))
        self.file.write_text("\n".join([*words, f"1{last}\n"]))


class Receiver(Channel):
    def wait(self):
        subprocess.run(["vvp", "-n", "icarus", "+record"], cwd=WORDS, check=True, stdout=sys.stderr)
        received = b"".join(bytes.fromhex(line)[:0:-1] for line in self.file.read_text().split())
        self.transferred = len(received)
        self.buffer[: self.transferred] = list(received)


if __name__ == "__main__":
    sys.modules["pynq"] = SimpleNamespace(allocate=Buffer)
    import board

    *inputs, output = json.loads(Path("fields.json").read_text())["segment1"]["streams"]
    core = board.Core("segment1", [Sender(stream) for stream in inputs], Receiver(output))
    registers = runpy.run_path("driver/segment1_registers.py")["Registers"]
    registers(SimpleNamespace(write=lambda offset, word: None)).load("driver/segment1_registers.json")
    answers = [core(event, event_id) for event_id, event in enumerate(json.load(sys.stdin), start=7)]
    versions = ["{}.{}".format(*sys.version_info), np.__version__[0]]
    print(json.dumps([versions, *([*own[:2], own.results["logit"].tolist()] for own in answers)]))
