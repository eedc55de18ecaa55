"""The relation model: its network, and the scoring and shortlisting around it."""
