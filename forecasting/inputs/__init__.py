"""What models are given: the counts and risks, cut at the as-of date."""
