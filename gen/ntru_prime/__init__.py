"""What sntrup761.py and sntrup4591761.py share. `core` is the scheme; each other file is one of its tools."""

# Polynomials have P coefficients, in (Z/Q)[x]/(x^P - x - 1) or the same ring mod 3.
P = 761
Q = 4591
HALF_Q = Q // 2  # a centred coefficient is at most this in size
WEIGHT = 286  # a small polynomial has coefficients -1, 0 and 1; a short one has this many that are not 0
