"""Running trials, here or on a cluster, and storing them."""
