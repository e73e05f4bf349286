"""The routes under `/v1`. Each parses, calls the library and returns its result."""
