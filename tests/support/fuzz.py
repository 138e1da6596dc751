"""Small random changes to sound input. `chance` is a seeded `random.Random`."""

ODD_VALUES = [
    None,
    True,
    0,
    1,
    -1,
    2**53,
    2**70,
    1.5,
    float("nan"),
    "",
    "\ud83d",
    "窗\0",
    [],
    {},
    [[]],
    [{}],
    "append",
    "text",
    "opaque",
    "tool-call",
    "tool-result",
    "image",
    "user/message",
    "session",
]


def mutate_bytes(data, chance):
    start = chance.randrange(len(data))
    end = start + chance.choice([0, 1, 1, 4, 50, 3000])
    other = chance.randrange(len(data))
    patches = [
        b"",
        chance.randbytes(end - start),
        bytes(end - start),
        data[other : other + 500],
        data[:4],
    ]
    return data[:start] + chance.choice(patches) + data[end:]


def mutate_value(value, chance):
    """Return a copy of a JSON value with one part, at any depth, dropped or replaced."""
    if not isinstance(value, dict | list) or not value or chance.random() < 0.05:
        if type(value) is int and chance.random() < 0.5:
            return value + chance.randint(-9, 9)
        return chance.choice(ODD_VALUES)
    copy = value.copy()
    keys = list(copy) if isinstance(copy, dict) else list(range(len(copy)))
    key = chance.choices(keys, [4 if isinstance(copy[key], dict | list) else 1 for key in keys])[0]
    if chance.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutate_value(copy[key], chance)
    return copy
