"""LHCb's Vertex Locator."""
