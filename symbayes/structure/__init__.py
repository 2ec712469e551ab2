"""The graph theory of Z, and lambda as a function of rho. Nothing here computes an integral."""
