"""Random DSL programs, each with its meaning in Python integers worked out beside it."""

from mcldsl import dsl
from mcldsl.dsl import Function, IntPtr, Void

from .operands import runs_of_bits

INPUT_BYTES = 320
OUTPUT_BYTES = 4096
WIDTHS = (1, 3, 8, 16, 31, 32, 52, 63, 64, 64, 64, 65, 127, 128, 128, 130, 192, 256, 381, 384, 448, 1088)


def signed(value, bits):
    return value - (value >> (bits - 1) << bits)


def wrap(value, bits):
    return value % (1 << bits)


class Program:
    """`name(out, secret, public)`. An item is a traced value, and its integer for each sample of input."""

    def __init__(self, name, rng, samples=12, steps=40):
        self.name, self.rng = name, rng
        self.inputs = [[runs_of_bits(rng, 8 * INPUT_BYTES) for _ in range(samples)] for _ in range(2)]
        self.samples = list(zip(*self.inputs, strict=True))
        self.expected = [0] * samples
        self.filled = 0
        self.items = []
        self.out, *self.sources = IntPtr(8), IntPtr(8), IntPtr(8, public=True)
        with Function(name, Void, self.out, *self.sources):
            for _ in range(3):
                self.items.append(self.load())
            self.grow(steps)
            for item in self.items[-6:] + rng.sample(self.items, 6):
                self.output(item)

    def calls(self):
        def array(value):
            return bytearray(value.to_bytes(INPUT_BYTES, "little"))

        return [(self.name, [bytearray(OUTPUT_BYTES), *map(array, sample)]) for sample in self.samples]

    def grow(self, steps):
        kinds = [self.binary] * 5 + [self.shift, self.resize, self.product, self.choose, self.row] * 2
        kinds += [self.compare, self.reorder, self.load, self.constant, self.lanes, self.reduce]
        kinds += [self.loop, self.call, self.through_memory, self.overwrite]
        kinds += [self.near_an_edge, self.near_an_edge, self.look_up, self.shift_far]
        for _ in range(steps):
            value, integers = self.rng.choice(kinds)()
            self.items.append((value, [wrap(integer, value.bit) for integer in integers]))

    def output(self, item):
        size = (item[0].bit + 7) // 8
        if self.filled + size <= OUTPUT_BYTES:
            dsl.storeN(dsl.zext(item[0], 8 * size), self.out, self.filled)
            self.expected = [e | v << 8 * self.filled for e, v in zip(self.expected, item[1], strict=True)]
            self.filled += size

    def pick(self, bits=None):
        value, integers = self.rng.choice(self.items[-4:] if self.rng.randrange(2) else self.items)
        if bits is None or bits == value.bit:
            return value, integers
        if bits < value.bit:
            return dsl.trunc(value, bits), [wrap(v, bits) for v in integers]
        if self.rng.randrange(3):
            return dsl.zext(value, bits), integers
        return dsl.sext(value, bits), [wrap(signed(v, value.bit), bits) for v in integers]

    def two(self):
        bits = self.rng.choice(WIDTHS)
        x = self.pick(bits)
        return x, self.rng.choice([self.pick(bits)] * 4 + [x, self.constant(bits)])

    def constant(self, bits=None):
        bits = bits or self.rng.choice(WIDTHS)
        integer = wrap(
            self.rng.choice([0, 1, -1, -3, runs_of_bits(self.rng, bits), runs_of_bits(self.rng, bits)]), bits
        )
        return dsl.Imm(integer, bits), [integer] * len(self.expected)

    def load(self):
        size, which = self.rng.choice([1, 2, 3, 7, 8, 8, 16, 21, 32, 48, 136]), self.rng.choice([0, 0, 0, 1])
        offset = self.rng.randrange(INPUT_BYTES - size)
        return dsl.loadN(self.sources[which], size, offset), [
            wrap(v >> 8 * offset, 8 * size) for v in self.inputs[which]
        ]

    def binary(self):
        (x, xs), (y, ys) = self.two()
        name = self.rng.choice(
            ["add", "add", "sub", "sub", "mul", "and", "or", "xor"] if x.bit < 500 else ["add", "sub"]
        )
        return getattr(x, f"__{name}__")(y), [
            getattr(a, f"__{name}__")(b) for a, b in zip(xs, ys, strict=True)
        ]

    def product(self):
        (x, xs), (y, ys) = (self.pick(self.rng.choice(WIDTHS[:-1])) for _ in range(2))
        if not self.rng.randrange(3):
            y, ys = x, xs
        if self.rng.randrange(2):
            return dsl.mul_wide(x, y), [a * b for a, b in zip(xs, ys, strict=True)]
        bits = x.bit + y.bit + self.rng.choice([0, 70])
        integers = [signed(a, x.bit) * signed(b, y.bit) for a, b in zip(xs, ys, strict=True)]
        return dsl.sext(x, bits) * dsl.sext(y, bits), integers

    def row(self):
        (x, xs), (y, ys) = self.pick(self.rng.choice(WIDTHS)), self.pick(self.rng.choice([32, 64, 64, 128]))
        t, ts = self.pick(x.bit + y.bit + self.rng.choice([0, 1, 64]))
        return t + dsl.zext(dsl.mul_wide(x, y), t.bit), [
            a + b * c for a, b, c in zip(ts, xs, ys, strict=True)
        ]

    def shift(self):
        x, xs = self.pick(self.rng.choice(WIDTHS))
        if self.rng.randrange(4):
            count = self.rng.choice([self.rng.randrange(x.bit), x.bit - 1, x.bit // 65 * 64])
            counts = [count] * len(xs)
        else:
            mask = self.rng.choice([3, 63, 255])
            count, counts = dsl.load(self.sources[1]) & mask, [v & mask for v in self.inputs[1]]
        word, meaning = self.rng.choice(
            [
                (dsl.shl, int.__lshift__),
                (dsl.lshr, int.__rshift__),
                (dsl.ashr, lambda v, n: signed(v, x.bit) >> n),
            ]
        )
        return word(x, count), list(map(meaning, xs, counts))

    def resize(self):
        return self.pick(self.rng.choice(WIDTHS))

    def compare(self):
        (x, xs), (y, ys) = self.two()
        predicate = self.rng.choice(["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"])
        if predicate[0] == "s":
            xs, ys = ([signed(v, x.bit) for v in vs] for vs in (xs, ys))
        return dsl.icmp(predicate, x, y), [
            int(getattr(a, f"__{predicate[-2:]}__")(b)) for a, b in zip(xs, ys, strict=True)
        ]

    def choose(self):
        (c, cs), ((x, xs), (y, ys)) = self.rng.choice([self.compare(), self.pick(1)]), self.two()
        return dsl.select(c, x, y), [a if bit else b for bit, a, b in zip(cs, xs, ys, strict=True)]

    def reduce(self):
        """Selects whose arms depend on their condition, so that a wrong refinement of the ranges shows."""
        (x, xs), (y, ys) = self.two()
        if self.rng.randrange(2):
            return dsl.select(x < y, x, x - y), [a if a < b else a - b for a, b in zip(xs, ys, strict=True)]
        d = dsl.zext(x, x.bit + 64) - dsl.zext(y, x.bit + 64)
        return dsl.select(dsl.trunc(d >> x.bit, 1), -d, d), [abs(a - b) for a, b in zip(xs, ys, strict=True)]

    def reorder(self):
        (x, xs), (y, ys) = (self.pick(self.rng.choice(WIDTHS[:-1])) for _ in range(2))
        if x.bit % 8 == 0 and self.rng.randrange(2):
            return dsl.bswap(x), [int.from_bytes(v.to_bytes(x.bit // 8, "little"), "big") for v in xs]
        if x.bit == 64:
            count = self.rng.randrange(64)
            return dsl.extract(dsl.concat([x, x]), count, 64), [(a | a << 64) >> count for a in xs]
        return dsl.concat([x, y]), [a | b << x.bit for a, b in zip(xs, ys, strict=True)]

    def lanes(self):
        bits, n = self.rng.choice([(64, 2), (64, 4), (64, 8), (32, 4), (16, 8)])
        (x, xs), (y, ys) = self.pick(bits * n), self.pick(bits * n)
        u, v, count = dsl.bitcast(x, bits), dsl.bitcast(y, bits), self.rng.randrange(bits)
        half = bits // 2
        choices = [
            (lambda: u + (v >> count), lambda a, b: a + (b >> count)),
            (lambda: (u >> half) * (v >> half), lambda a, b: (a >> half) * (b >> half)),
            (
                lambda: dsl.select(u < v, u * v, dsl.ashr(u, count)),
                lambda a, b: a * b if a < b else signed(a, bits) >> count,
            ),
            (lambda: dsl.madd52lo(u, u, v), lambda a, b: a + wrap(a * b, 52)),
            (lambda: dsl.madd52hi(u, u, v), lambda a, b: a + (wrap(a, 52) * wrap(b, 52) >> 52)),
        ]
        traced, meaning = self.rng.choice(choices if bits == 64 else choices[:3])
        picks = self.rng.sample(range(n), n)

        def whole(a, b):
            results = (meaning(wrap(a >> bits * i, bits), wrap(b >> bits * i, bits)) for i in picks)
            return sum(wrap(result, bits) << bits * i for i, result in enumerate(results))

        return dsl.bitcast(dsl.shuffle(traced(), 0, picks), bits * n), list(map(whole, xs, ys))

    def loop(self):
        (x, xs), (y, ys) = self.two()
        z, zs = self.pick(x.bit)
        count, counts = dsl.load(self.sources[1]) & 3, [v & 3 for v in self.inputs[1]]
        last = dsl.loop(count, lambda i, s: [s[1] ^ dsl.extract(i, 0, x.bit), s[0] - s[1] + z], [x, y])

        def meaning(a, b, c, n):
            for i in range(n):
                a, b = b ^ i, a - b + c
            return a + b

        return last[0] + last[1], list(map(meaning, xs, ys, zs, counts))

    def call(self):
        (x, xs), (y, ys) = self.two()
        a, b = dsl.Int(x.bit), dsl.Int(x.bit)
        with Function(
            "helper", dsl.Int(x.bit), a, b, private=True, inline=self.rng.choice([True, False])
        ) as helper:
            dsl.ret(a - (b ^ 1))
        return dsl.call(helper, x, y), [a - (b ^ 1) for a, b in zip(xs, ys, strict=True)]

    def near_an_edge(self):
        """A short range that may cross zero, the sign bit or the end of a word."""
        bits = self.rng.choice(WIDTHS[2:-1])
        (x, xs), mask = self.pick(bits), wrap(-1, self.rng.choice([1, 2, self.rng.randrange(1, bits)]))
        edge = self.rng.choice([0, 0, 1 << bits - 1, 1 << self.rng.randrange(0, bits, 32)])
        least = wrap(edge - self.rng.choice([0, 1, mask // 2, mask, mask + 1]), bits)
        return (x & mask) + least, [(v & mask) + least for v in xs]

    def look_up(self):
        """Constant data, whose range is that of its values unless a cast leaves their boundaries."""
        bits = self.rng.choice([8, 24, 64, 128, 256])
        least, spread = self.rng.choice([0, wrap(-4, bits)]), self.rng.choice([2, bits // 2, bits])
        values = [wrap(least + runs_of_bits(self.rng, spread), bits) for _ in range(6)]
        table, whole = dsl.makeVar("table", bits, values), sum(v << bits * i for i, v in enumerate(values))
        index, skipped = dsl.load(self.sources[1]) & 3, self.rng.choice([0, 0, 1, bits // 8])
        start = dsl.cast(dsl.getelementptr(dsl.cast(table, 8), skipped), bits) if skipped else table
        value = dsl.loadN(start, self.rng.choice([1, 1, 2]), index)
        return value, [whole >> 8 * skipped + bits * (v & 3) for v in self.inputs[1]]

    def shift_far(self):
        """A public count of any width."""
        (x, xs), bits = self.pick(self.rng.choice(WIDTHS)), self.rng.choice([1, 6, 7, 33, 64, 72])
        count = dsl.trunc(dsl.loadN(self.sources[1], 9), bits)
        counts = [min(wrap(v, bits), x.bit) for v in self.inputs[1]]
        word = self.rng.choice([dsl.shl, dsl.lshr, dsl.ashr])
        xs = [signed(v, x.bit) for v in xs] if word is dsl.ashr else xs
        return word(x, count), list(map(int.__lshift__ if word is dsl.shl else int.__rshift__, xs, counts))

    def through_memory(self):
        (x, xs), (y, ys) = self.pick(256), self.pick(64)
        room, index = dsl.alloca(64, 4), dsl.load(self.sources[1]) & 3
        dsl.storeN(x, room)
        before = dsl.loadN(room, 4)
        dsl.storeN(y, room, index)
        shifts = [64 * (v & 3) for v in self.inputs[1]]
        integers = [(a & ~(wrap(-1, 64) << s) | b << s) - a for a, b, s in zip(xs, ys, shifts, strict=True)]
        return dsl.loadN(room, 4) - before, integers

    def overwrite(self):
        """A store over the input, which values that were loaded before it must not see."""
        size = self.rng.choice([1, 8, 24, 48])
        (x, xs), shift = self.pick(8 * size), 8 * self.rng.randrange(INPUT_BYTES - size)
        dsl.storeN(x, self.sources[0], shift // 8)
        self.inputs[0] = [
            v & ~(wrap(-1, 8 * size) << shift) | a << shift for v, a in zip(self.inputs[0], xs, strict=True)
        ]
        return x, xs
