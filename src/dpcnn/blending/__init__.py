"""What is fitted after the network: the linear part, and the blend that also calibrates the scores."""
