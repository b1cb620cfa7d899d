"""What all networks share: training, fixed-point arithmetic, and the finished model."""
