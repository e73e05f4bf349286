"""Evidence that a recording says the digits that were asked for."""
