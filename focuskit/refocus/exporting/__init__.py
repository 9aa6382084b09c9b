"""A refocuser as one ONNX graph. The modules of this folder need the extra `onnx`.

Two graphs are traced, each for a single sample. The *network* takes any number of elements, so a
dropped element is left out as it is in Python. The *flow* is all the rest, with a placeholder
wherever it calls the network. They are joined in a loop over the batch.
"""
