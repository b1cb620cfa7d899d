"""The columns that name a hit, a particle or a track within a table of events."""

HIT = ["event_id", "hit_id"]
PARTICLE = ["event_id", "particle_id"]
TRACK = ["event_id", "track_id"]
