"""The parts of run-examples.py that need servers of their own."""
