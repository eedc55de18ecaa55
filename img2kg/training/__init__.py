"""Labelled data, trainers and metrics."""
