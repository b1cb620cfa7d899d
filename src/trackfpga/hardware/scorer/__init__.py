"""The core of a `FixedPerceptron`: rows of features in, a logit for each out."""
