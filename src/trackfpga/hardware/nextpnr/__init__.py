"""Place and route on a Lattice ECP5, with open tools."""
