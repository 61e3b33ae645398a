// Geometric functions.
