"""Running trials and storing them. A plain fit needs none of this."""
