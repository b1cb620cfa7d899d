"""A plain MLP that scores each row of small integers, such as a triplet's or a track's features."""
