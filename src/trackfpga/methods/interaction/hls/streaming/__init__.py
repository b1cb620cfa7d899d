"""The core of `hardware.hls.style: stream`: lanes that take a word each cycle, joined by FIFOs."""
