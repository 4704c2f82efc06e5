"""The Python front: thin facades that validate, call and present."""
