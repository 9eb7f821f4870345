"""Studies: grids of protocols, variants and seeds, and the tables that they give."""
