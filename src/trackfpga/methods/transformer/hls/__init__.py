"""The `hls` back end of a transformer: a kernel for some encoder layers, and its way onto a board."""
