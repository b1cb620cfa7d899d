"""What makes a project stand alone: its README, packer, benches and scripts, which need no trackfpga."""
