"""The search `nearest` and its features, in plain Python integers, with no thought for speed."""

from itertools import pairwise


def azimuth(x, y):
    part = (abs(y) << 8) // (abs(x) + abs(y) + 1)
    if y >= 0:
        return part if x >= 0 else 511 - part
    return 1023 - part if x >= 0 else 512 + part


def link(early, late):
    return [b - a for a, b in zip(early, late, strict=True)]


def slopes(early, late):
    dx, dy, dz = link(early, late)
    steps = (dz + 4) // 8
    if 16 <= steps < 512:
        both = [d * (2**18 // steps) // 2**13 for d in (dx, dy)]
        return both if all(-2048 <= slope < 2048 for slope in both) else None
    return None


def size(value):
    return value if value >= 0 else -value - 1


def log(value):
    digits = f"{value + 1:b}"
    return 8 * (len(digits) - 1) + int(f"{digits}000"[1:4], 2)


def features(a, b, c, crowd):
    (ux, uy, uz), (vx, vy, vz), (dx, dy, dz) = link(a, b), link(b, c), link(a, c)
    x, y, z = b
    square = dx * dx + dy * dy
    values = (
        log(size(ux * vz - vx * uz) + size(uy * vz - vy * uz)) - log(uz) - log(vz) + 48,
        2 * log(uz) - 160,
        2 * log(vz) - 160,
        log(square) - 2 * log(dz) + 8,
        log(size(x * dy - y * dx)) - log(square) // 2 - 56,
        log(size(z * (square // 64) - dz * ((x * dx + y * dy) // 64))) - log(square) - 24,
        z // 512,
        2 * log(crowd) - 104,
    )
    return [min(max(value, -64), 63) for value in values]


def triplets(points, starts, max_kink, capacity):
    """Yield the three hits and the features of each triplet, in one list."""
    points = points.tolist()
    bins = [azimuth(x, y) // 2 for x, y, _ in points]
    cells = [range(first, end)[:capacity] for first, end in pairwise(starts.tolist())]

    def partners(middle, cell):
        edge = min((azimuth(*points[middle][:2]) + 1) // 2, 511)
        below = sum(bins[hit] < edge for hit in cell)
        in_order = enumerate(sorted(cell, key=bins.__getitem__))
        return [(place % 8, hit) for place, hit in in_order if below - 4 <= place < below + 4]

    for number, cell in enumerate(cells):
        for b in cell if 0 < number % 26 < 25 else ():
            before = [(i, a, slopes(points[a], points[b])) for i, a in partners(b, cells[number - 1])]
            after = [(j, c, slopes(points[b], points[c])) for j, c in partners(b, cells[number + 1])]
            pairs = [
                (sum(map(size, link(u, v))), i, j, a, c) for i, a, u in before for j, c, v in after if u and v
            ]
            if pairs and min(pairs)[0] <= max_kink:
                *_, a, c = min(pairs)
                yield [a, b, c, *features(points[a], points[b], points[c], len(cell))]
