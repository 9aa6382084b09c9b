"""What is done after the verdict: policies, the parts they are made of, and the `Refocuser` that runs it all."""
