"""x86-64. LLVM never emits adcx or adox, and may turn a cmov into a branch, so scalar work on secrets is
selected and given registers here, and reaches LLVM as one inline assembly statement for each straight run."""
