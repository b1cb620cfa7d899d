"""What the ACTS toolkit writes, for any geometry. Reading it does not need ACTS."""
