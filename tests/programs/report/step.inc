// It is included in the body of a function.
if (value > 10) // runs 16
  return value; // runs 8
value += 2; // runs 8
