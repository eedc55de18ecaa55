"""The relation model: its config, its network, and the scoring and shortlisting around it."""
