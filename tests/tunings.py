"""Changes to a `Tuning` that give the tests' small images the code of each class of launch."""

_LARGE = {"long_row": 0, "pixels_for_rows": 0}
TUNINGS = {
    "480x360": {},
    "short rows": {"long_row": 1000, "pixels_for_wide_borders": 0},
    "1280x720": _LARGE,
    "1920x1080": _LARGE | {"uncached_pixels": 0},
}
WITH_GUARDS = [name for name in TUNINGS if name != "short rows"]


def in_turn(number):
    """One of the names, so that many cases cover all classes and each is built only once."""
    return list(TUNINGS)[number % len(TUNINGS)]
