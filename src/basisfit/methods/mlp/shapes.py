"""The shapes of network that fill a budget."""

from itertools import product

from basisfit.numerics.networks.network import Shape

# Relative widths of the hidden layers. A search starts with the first.
_PROFILES = ((1, 1), (1.8, 1), (1.8, 1.1, 1), (1,))
# A little above the 85% that a dense method promises. A higher share would leave fewer shapes.
_MIN_FILLED_SHARE = 0.87
# A narrower last layer would be a bottleneck for those before it.
_MIN_LAST_WIDTH = 3
# Each layer is tried at this many widths, from its share upward, to use up what room is left.
_WIDTHS_TRIED = 3


def _filling(inputs: int, profile: tuple[float, ...], room: int) -> Shape | None:
    """Return the largest network that fits the room with widths near these proportions."""

    def widths(last: int) -> tuple[int, ...]:
        return tuple(round(share * last) for share in profile)

    last = 0
    while Shape(inputs, widths(last + 1)).size <= room:
        last += 1
    if last < (1 if len(profile) == 1 else _MIN_LAST_WIDTH):
        return None
    choices = [range(width, width + _WIDTHS_TRIED) for width in widths(last)]
    shapes = [Shape(inputs, hidden) for hidden in product(*choices)]
    return max((shape for shape in shapes if shape.size <= room), key=lambda shape: shape.size)


def shapes_within(inputs: int, room: int) -> list[Shape]:
    """Return a shape for each profile that can fill the room, or else the largest that fits."""
    found = [_filling(inputs, profile, room) for profile in _PROFILES]
    shapes = list(dict.fromkeys(shape for shape in found if shape is not None))
    if full := [shape for shape in shapes if shape.size >= _MIN_FILLED_SHARE * room]:
        return full
    # Where one more unit of the first layer costs too much, a second layer takes up the rest.
    widest = (room - 1) // (inputs + 2)
    shapes += [Shape(inputs, (widest, second)) for second in range(1, 2 * widest + 4)]
    return [max((shape for shape in shapes if shape.size <= room), key=lambda shape: shape.size)]
