"""Train and score the systems of an experiment file, and report on them."""
