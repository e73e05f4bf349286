"""Figures, for the web page, the command line and the lab."""
