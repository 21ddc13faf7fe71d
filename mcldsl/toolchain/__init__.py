"""From LLVM IR to the files that users link and load."""
