"""Evidence that a recording says the words that were asked for."""
