"""What all firmware shares: projects, benches, simulation, synthesis and the vendors' tools."""
