"""Random programs on lane vectors of any shape, each with its meaning in Python integers."""

from mcldsl import dsl
from mcldsl.dsl import Function, IntPtr, Void

from .operands import runs_of_bits
from .programs import signed, wrap

INPUT_BYTES = 512
IN_MEMORY = (8, 16, 32, 64)
ANY_WIDTH = (1, 5, 12, 24, 33, 52, 65, 128, 130, *IN_MEMORY, *IN_MEMORY)


def joined(integers, bits):
    return sum(integer << bits * i for i, integer in enumerate(integers))


class LaneProgram:
    """`name(out, secret, public)`. An item is a vector, and its lanes for one sample after another."""

    def __init__(self, name, rng, widths=ANY_WIDTH, shapes=(2, 3, 4, 5, 8, 12, 16), samples=6, steps=8):
        self.name, self.rng, self.widths = name, rng, widths
        self.lanes = rng.choice(shapes)
        self.secrets = [runs_of_bits(rng, 8 * INPUT_BYTES) for _ in range(samples)]
        self.counts = [rng.choice([0, 1, 7, 8, 63, 64, rng.randrange(256)]) for _ in range(samples)]
        self.expected, self.filled = [0] * samples, 0
        self.out, self.source, self.count = IntPtr(8), IntPtr(8), dsl.Int(8, public=True)
        kinds = [self.binary, self.choose, self.masked] * 3 + [self.shift, self.product] * 2
        kinds += [self.compare, self.load, self.shuffle, self.splat, self.recast, self.loop, self.call]
        with Function(name, Void, self.out, self.source, self.count):
            self.items = [self.load() for _ in range(3)]
            for _ in range(steps):
                value, integers = rng.choice(kinds)()
                self.items.append((value, [wrap(integer, value.bit) for integer in integers]))
            for item in self.items[-3:]:
                self.output(*item)

    def calls(self):
        return [
            (self.name, [bytearray(self.filled), bytearray(secret.to_bytes(INPUT_BYTES, "little")), count])
            for secret, count in zip(self.secrets, self.counts, strict=True)
        ]

    def by_sample(self, integers):
        return [integers[i : i + self.lanes] for i in range(0, len(integers), self.lanes)]

    def in_each_lane(self, integers):
        return [integer for integer in integers for _ in range(self.lanes)]

    def output(self, value, integers):
        bits = next((bits for bits in IN_MEMORY if bits >= value.bit), 0)
        if bits and self.rng.randrange(4):
            stored = dsl.zext(value, bits)
        else:
            bits = value.bit
            stored = dsl.zext(dsl.bitcast(value, bits * self.lanes), -(-bits * self.lanes // 8) * 8)
        dsl.storeN(stored, self.out, self.filled)
        for i, lanes in enumerate(self.by_sample(integers)):
            self.expected[i] |= joined(lanes, bits) << 8 * self.filled
        self.filled += stored.bit * stored.lanes // 8

    def load(self):
        bits = self.rng.choice(self.widths)
        size = -(-bits * self.lanes // 8)
        offset = 8 * self.rng.randrange((INPUT_BYTES - size) // 8)
        pointer = dsl.getelementptr(self.source, offset)
        if bits in IN_MEMORY:
            value = dsl.loadVec(dsl.cast(pointer, bits), self.lanes)
        else:
            value = dsl.bitcast(dsl.trunc(dsl.loadN(pointer, size), bits * self.lanes), bits)
        return value, [
            wrap(v >> 8 * offset + bits * i, bits) for v in self.secrets for i in range(self.lanes)
        ]

    def pick(self, bits=None):
        value, integers = self.rng.choice(self.items[-3:] if self.rng.randrange(2) else self.items)
        bits = bits or self.rng.choice(
            [value.bit if value.bit in self.widths else 8, self.rng.choice(self.widths)]
        )
        if bits <= value.bit:
            return dsl.trunc(value, bits), [wrap(v, bits) for v in integers]
        if self.rng.randrange(2):
            return dsl.zext(value, bits), integers
        return dsl.sext(value, bits), [wrap(signed(v, value.bit), bits) for v in integers]

    def two(self):
        x = self.pick()
        bits = x[0].bit
        if self.rng.randrange(4):
            return x, self.pick(bits)
        lanes = [
            wrap(self.rng.choice([0, 1, -1, runs_of_bits(self.rng, bits)]), bits) for _ in range(self.lanes)
        ]
        lanes = self.rng.choice([lanes, lanes[:1] * self.lanes])
        return x, (dsl.VecImm(lanes, bits), lanes * len(self.secrets))

    def binary(self):
        (x, xs), (y, ys) = self.two()
        name = f"__{self.rng.choice(['add', 'sub', 'mul', 'and', 'or', 'xor'])}__"
        return getattr(x, name)(y), list(map(getattr(int, name), xs, ys))

    def product(self):
        (x, xs), (y, ys) = self.two()
        bits, count = 2 * x.bit, x.bit - self.rng.randrange(2)
        if bits not in self.widths and self.widths is not ANY_WIDTH:
            return x, xs
        if self.rng.randrange(2):
            whole, products = dsl.mul_wide(x, y) >> count, map(int.__mul__, xs, ys)
        else:
            whole = dsl.ashr(dsl.sext(x, bits) * dsl.sext(y, bits), count)
            products = (
                signed(wrap(signed(a, x.bit) * signed(b, x.bit), bits), bits)
                for a, b in zip(xs, ys, strict=True)
            )
        return dsl.trunc(whole, x.bit), [product >> count for product in products]

    def shift(self):
        x, xs = self.pick()
        count, counts = self.count, self.in_each_lane(self.counts)
        if self.rng.randrange(3):
            count = self.rng.choice([self.rng.randrange(x.bit), x.bit - 1])
            counts = [count] * len(xs)
        word = self.rng.choice([dsl.shl, dsl.lshr, dsl.ashr])
        xs = [signed(v, x.bit) for v in xs] if word is dsl.ashr else xs
        return word(x, count), list(map(int.__lshift__ if word is dsl.shl else int.__rshift__, xs, counts))

    def compare(self):
        (x, xs), (y, ys) = self.two()
        predicate = self.rng.choice(["eq", "ne", "ult", "uge", "slt", "sle"])
        if predicate[0] == "s":
            xs, ys = ([signed(v, x.bit) for v in vs] for vs in (xs, ys))
        return dsl.icmp(predicate, x, y), list(map(int, map(getattr(int, f"__{predicate[-2:]}__"), xs, ys)))

    def condition(self):
        return self.compare() if self.rng.randrange(4) else self.pick(1)

    def one_lane(self, value, integers):
        i = self.rng.randrange(self.lanes)
        return dsl.lane(value, i), self.in_each_lane(integers[i :: self.lanes])

    def choose(self):
        (c, cs), ((x, xs), (y, ys)) = self.condition(), self.two()
        kind = self.rng.randrange(8)
        if kind == 0:
            return dsl.select(x < y, x, x - y), [a if a < b else a - b for a, b in zip(xs, ys, strict=True)]
        if kind == 1:
            c, cs = (
                dsl.icmp("slt", y, x),
                [signed(b, x.bit) < signed(a, x.bit) for a, b in zip(xs, ys, strict=True)],
            )
        if kind == 2:
            c, cs = self.one_lane(c, cs)
        return dsl.select(c, x, y), [a if bit else b for bit, a, b in zip(cs, xs, ys, strict=True)]

    def masked(self):
        """A choice in the ways that are written without `select`."""
        (c, cs), (x, xs) = self.condition(), self.two()[self.rng.randrange(2)]
        if self.rng.randrange(2):
            chosen = self.rng.choice([x & dsl.sext(c, x.bit), x * dsl.zext(c, x.bit)])
            return chosen, list(map(int.__mul__, xs, cs))
        y, ys = self.pick(x.bit)
        return x & dsl.ashr(y, y.bit - 1), [a * (b >> y.bit - 1) for a, b in zip(xs, ys, strict=True)]

    def shuffle(self):
        (x, xs), (y, ys) = self.two()
        between = self.rng.choices(
            range(2 * self.lanes), k=self.rng.choice([2, 3, self.lanes, 2 * self.lanes])
        )
        picks = self.rng.choices(range(len(between)), k=self.lanes)
        pairs = zip(self.by_sample(xs), self.by_sample(ys), strict=True)
        value = dsl.shuffle(~dsl.shuffle(x, y, between), 0, picks)
        return value, [~(a + b)[between[i]] for a, b in pairs for i in picks]

    def splat(self):
        x, xs = self.one_lane(*self.pick())
        return dsl.splat(x, self.lanes), xs

    def recast(self):
        """One is added to each lane of another width."""
        x, xs = self.pick()
        total = x.bit * self.lanes
        bits = self.rng.choice(
            [total, *(bits for bits in self.widths if total % bits == 0 and total // bits <= 64)]
        )
        wholes = (joined(lanes, x.bit) for lanes in self.by_sample(xs))
        sums = [joined([wrap((v >> at) + 1, bits) for at in range(0, total, bits)], bits) for v in wholes]
        return dsl.bitcast(dsl.bitcast(x, bits) + 1, x.bit), [
            v >> at for v in sums for at in range(0, total, x.bit)
        ]

    def loop(self):
        (x, xs), (y, ys) = self.two()
        last = dsl.loop(self.count & 3, lambda i, s: [s[1], s[0] - s[1]], [x, y])

        def meaning(a, b, n):
            for _ in range(n & 3):
                a, b = b, a - b
            return a

        return last[0], list(map(meaning, xs, ys, self.in_each_lane(self.counts)))

    def call(self):
        (x, xs), (y, ys) = self.two()
        result, a, b = (dsl.Vec(self.lanes, x.bit) for _ in range(3))
        with Function("helper", result, a, b, private=True, inline=not self.rng.randrange(3)) as helper:
            dsl.ret(a - (b ^ 1))
        return dsl.call(helper, x, y), [a - (b ^ 1) for a, b in zip(xs, ys, strict=True)]
