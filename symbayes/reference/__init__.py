"""Claims, test vectors, sampler checks and exports: other people's answers against ours."""
