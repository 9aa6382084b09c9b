"""Each network as its paper writes it: the twins that tests and benchmarks compare with."""
