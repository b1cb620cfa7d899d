"""The online tracker as Verilog: its ports, its bench and its bundle."""
