"""Simulated rooms: things placed in three dimensions, their boxes, and their exact relations."""
