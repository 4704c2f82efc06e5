"""What methods are built from: their interface, bases, linear fits and the pilot."""
