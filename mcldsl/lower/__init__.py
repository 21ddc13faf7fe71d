"""From the graph to LLVM IR. This is the only layer that knows a CPU."""
