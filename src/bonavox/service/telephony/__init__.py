"""Connectors, each of which turns a telephone platform's stream into a live call."""
