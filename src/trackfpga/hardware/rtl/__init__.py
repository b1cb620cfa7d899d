"""Back end `rtl`: streaming Verilog cores, described in Amaranth."""
