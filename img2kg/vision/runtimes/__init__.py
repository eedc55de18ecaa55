"""What runs the heavy networks: PyTorch on any device, or OpenVINO in int8."""
