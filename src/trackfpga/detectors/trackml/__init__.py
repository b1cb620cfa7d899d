"""The detector of the TrackML challenge."""
