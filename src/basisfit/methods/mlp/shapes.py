"""The shapes of network that fill a budget."""

from itertools import product

from basisfit.numerics.networks.network import Shape

# Relative widths of the hidden layers. A search starts with the first.
_PROFILES = ((1, 1), (1.8, 1), (1.8, 1.1, 1), (1,))
# A little above the 85% that a dense method promises. A higher share would leave fewer shapes.
_FILLED = 0.87
# A narrower last layer would be a bottleneck for those before it.
_NARROWEST = 3


def _filling(inputs: int, profile: tuple[float, ...], room: int) -> Shape | None:
    """The network with widths near these proportions and the most parameters that fit."""

    def widths(last: int) -> tuple[int, ...]:
        return tuple(round(share * last) for share in profile)

    last = 0
    while Shape(inputs, widths(last + 1)).size <= room:
        last += 1
    if last < (1 if len(profile) == 1 else _NARROWEST):
        return None
    shapes = [Shape(inputs, near) for near in product(*(range(w, w + 3) for w in widths(last)))]
    return max((shape for shape in shapes if shape.size <= room), key=lambda shape: shape.size)


def shapes_within(inputs: int, room: int) -> list[Shape]:
    """One for each profile that can fill the room, or else the largest."""
    shapes = list(dict.fromkeys(s for p in _PROFILES if (s := _filling(inputs, p, room))))
    if full := [shape for shape in shapes if shape.size >= _FILLED * room]:
        return full
    # Where one more unit of the first layer costs too much, a second layer takes up the rest.
    widest = (room - 1) // (inputs + 2)
    shapes += [Shape(inputs, (widest, second)) for second in range(1, 2 * widest + 4)]
    return [max((shape for shape in shapes if shape.size <= room), key=lambda shape: shape.size)]
