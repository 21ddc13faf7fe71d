"""Both KEMs, against the published answers and against a model, on every path."""

import functools
import random
import runpy
import struct
from array import array

import pytest

from mcldsl.toolchain.build import write_built
from mcldsl.toolchain.cpus import host_features
from mcldsl.toolchain.script import libraries_in
from mcldsl.verify.gate import audit_library
from tests.support import ntru_prime as model
from tests.support import paths
from tests.support.needs import ROOT, vectors
from tests.support.ntru_prime import P, Q, W
from tests.support.runners import READ_TAPE, LinkedProgram, bytes_read, tape

NEW, OLD = model.Sntrup761(), model.Sntrup4591761()
BASELINE, HASWELL, _ = paths.X86
NOISE = 4 * P


def on(usual, swept):
    marked = [*usual, *(pytest.param(path, marks=pytest.mark.sweep) for path in swept)]
    return pytest.mark.parametrize("path", marked, ids=str)


NEW_PATHS = [paths.DISPATCH, BASELINE, HASWELL, *paths.FOREIGN]
OLD_PATHS = [paths.DISPATCH]
new_paths = on(NEW_PATHS, [*paths.WITH_LLC, *paths.OLD_CPUS])
old_paths = on(OLD_PATHS, [path for path in paths.ALL if path not in OLD_PATHS])
both = pytest.mark.parametrize(
    ("scheme", "path"),
    [
        pytest.param(
            scheme, path, id=f"{scheme.name}-{path}", marks=[pytest.mark.sweep] * (path not in usual)
        )
        for scheme, usual in ((NEW, NEW_PATHS), (OLD, OLD_PATHS))
        for path in paths.ALL
    ],
)


@functools.cache
def library(scheme):
    return libraries_in(ROOT / "gen" / f"{scheme.name}.py")[0]


@functools.cache
def built(scheme, path):
    return path.build(library(scheme))


@functools.cache
def compiled(scheme, path, guarded=False):
    made = built(scheme, path)
    return Kem(scheme, LinkedProgram(made, path.emulate) if guarded else path.runner_of(made))


class Kem:
    """One call for each item of the lists. Outputs begin as junk, and inputs must come back unchanged."""

    def __init__(self, scheme, runner):
        self.scheme, self.runner = scheme, runner

    def _run(self, operation, sizes, inputs, noises=None):
        outputs = [[bytearray(b"\xa5" * size) for size in sizes] for _ in inputs]
        copies = [list(map(bytearray, given)) for given in inputs]
        sources = [[READ_TAPE, tape(noise)] for noise in noises] if noises else [[]] * len(inputs)
        name = f"{self.scheme.name}_{operation}"
        results = self.runner.run(
            [(name, a + b + c) for a, b, c in zip(outputs, copies, sources, strict=True)]
        )
        assert copies == list(map(list, inputs))
        assert [bytes_read(source[1]) for source in sources if source] == list(map(len, noises or []))
        return [tuple(map(bytes, written)) for written in outputs], results

    def keypair(self, noises):
        return self._run("keypair", self.scheme.sizes[:2], [()] * len(noises), noises)[0]

    def enc(self, pks, noises):
        return self._run("enc", (self.scheme.sizes[2], 32), [(pk,) for pk in pks], noises)[0]

    def dec(self, cts, sks):
        keys, flags = self._run("dec", (32,), list(zip(cts, sks, strict=True)))
        if self.scheme is OLD:
            assert flags == [int(any(key)) for (key,) in keys]
        return [key for (key,) in keys]


def check_records(kem, records):
    key_noises, enc_noises, pks, sks, cts, keys = map(list, zip(*records, strict=True))
    assert kem.keypair(key_noises) == list(zip(pks, sks, strict=True))
    assert kem.enc(pks, enc_noises) == list(zip(cts, keys, strict=True))
    assert kem.dec(cts, sks) == keys


@functools.cache
def nist_records():
    records = []
    for text in vectors("sntrup761_nist_kat50.rsp").read_text().split("count = ")[1:]:
        lines = (line.split(" = ") for line in text.strip().splitlines()[1:])
        fields = {name: bytes.fromhex(value) for name, value in lines}
        draw = model.NistGenerator(fields["seed"])
        key_noise = b"".join(draw(4) for _ in range(2 * P)) + draw(191)
        enc_noise = b"".join(draw(4) for _ in range(P))
        records.append((key_noise, enc_noise, *(fields[name] for name in ("pk", "sk", "ct", "ss"))))
    return records


@functools.cache
def sage_records():
    records = []
    for line in vectors("sntrup4591761_sage64.txt").read_text().split():
        f, g, r, *answers = map(bytes.fromhex, line.split(":"))
        key_noise = model.noise_for_small(model.unpack(g)) + model.noise_for_short(model.unpack(f))
        records.append((key_noise, model.noise_for_short(model.unpack(r)), *answers))
    return records


def modelled(scheme, g_noise, f_noise, r_noise):
    rho = bytes(range(191)) * (scheme is NEW)
    pk, sk = scheme.keypair(model.short_from(f_noise), model.small_from(g_noise), rho)
    return g_noise + f_noise + rho, r_noise, pk, sk, *scheme.enc(pk, model.short_from(r_noise))


@functools.cache
def sample(scheme):
    rng = random.Random(scheme.name)
    return modelled(scheme, *(rng.randbytes(NOISE) for _ in range(3)))


@new_paths
def test_the_known_answers_of_sntrup761(path):
    assert len(nist_records()) == 50
    check_records(compiled(NEW, path), nist_records())


@old_paths
def test_the_known_answers_of_sntrup4591761(path):
    assert len(sage_records()) == 64
    check_records(compiled(OLD, path), sage_records())


@pytest.mark.parametrize(
    ("scheme", "records"), [(NEW, nist_records), (OLD, sage_records)], ids=["new", "old"]
)
def test_the_model_gives_a_known_answer(scheme, records):
    noise, r_noise, pk, sk, ct, key = records()[1]
    g, f = model.small_from(noise[:NOISE]), model.short_from(noise[NOISE : 2 * NOISE])
    assert scheme.keypair(f, g, noise[2 * NOISE :]) == (pk, sk)
    assert scheme.enc(pk, model.short_from(r_noise)) == (ct, key)


@functools.cache
def extreme_records(scheme):
    """Words that tie, or equal the network's padding, and polynomials on which divsteps seldom exchange."""
    rng = random.Random(0)
    edges = struct.pack(f"<{P}I", *rng.choices([0, 1, 2, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1], k=P))
    falling = struct.pack(f"<{P}I", *(2**32 - 1 - 6 * i for i in range(P)))
    shorts = [bytes(NOISE), b"\xff" * NOISE, edges, falling]
    smalls = [[1] + [0] * (P - 1), [0] * (P - 1) + [-1], [1] * P, [-1] * P]
    return [
        modelled(scheme, model.noise_for_small(g), f, r)
        for g, f, r in zip(smalls, shorts, shorts[::-1], strict=True)
    ]


@both
def test_extreme_random_bytes(scheme, path):
    check_records(compiled(scheme, path), extreme_records(scheme))


@both
def test_a_g_with_no_inverse_is_drawn_again(scheme, path):
    factor = [-1, -1, 0, -1, -1, -1, 1, -1, 1, -1, 0, -1, 1, 1, 1, 1, -1, 0, 1, 1]  # of the modulus, mod 3
    factor += [0] * (P - len(factor))
    useless = [[0] * P, factor, model.multiply(factor, model.small_from(sample(scheme)[1]), 3)]
    assert model.invert(factor, 3) is None
    noise, _, pk, sk, _, _ = sample(scheme)
    assert compiled(scheme, path).keypair([b"".join(map(model.noise_for_small, useless)) + noise]) == [
        (pk, sk)
    ]


@both
def test_a_corrupted_ciphertext_is_rejected(scheme, path):
    _, _, _, sk, ct, _ = sample(scheme)
    places = [*range(0, len(ct), 7), *range(len(ct) - 48, len(ct))]
    changed = [ct[:i] + bytes([ct[i] ^ 1 << i % 8]) + ct[i + 1 :] for i in places]
    assert compiled(scheme, path).dec(changed, [sk] * len(changed)) == [
        scheme.rejection(c, sk) for c in changed
    ]


@both
def test_an_r_of_the_wrong_weight_is_rejected(scheme, path):
    """Even when the confirmation is that of the r that decapsulation puts in its place."""
    _, _, pk, sk, _, _ = sample(scheme)
    rng, fallback = random.Random(1), [1] * W + [0] * (P - W)
    cts = []
    for weight in (0, W - 256, W - 1, W + 1, W + 256, P):
        r = rng.sample(rng.choices([-1, 1], k=weight) + [0] * (P - weight), P)
        cts += [scheme.enc(pk, r)[0], scheme.enc(pk, r, confirmed=fallback)[0]]
    kem = compiled(scheme, path)
    assert kem.dec(cts, [sk] * len(cts)) == [scheme.rejection(ct, sk) for ct in cts]
    ct, key = scheme.enc(pk, fallback)
    assert kem.dec([ct], [sk]) == [key]


@new_paths
def test_an_r_of_the_wrong_weight_gives_way_to_the_fixed_one(path):
    """With 1/g = 0 every r decrypts to 0, so only the fixed r's own ciphertext is accepted."""
    _, _, pk, sk, other_ct, _ = sample(NEW)
    sk = sk[:191] + model.pack([0] * P) + sk[382:]
    ct, key = NEW.enc(pk, [1] * W + [0] * (P - W))
    assert NEW.dec(ct, sk) == key
    assert compiled(NEW, path).dec([ct, other_ct], [sk, sk]) == [key, NEW.rejection(other_ct, sk)]


def junk(size):
    rng = random.Random(size)
    return [bytes(size), b"\xff" * size, *(rng.randbytes(size) for _ in range(4))]


@both
def test_any_bytes_serve_as_keys_and_ciphertexts(scheme, path):
    """Each buffer ends at a guard page. qemu has no AVX-512, so that path runs in the next test."""
    check_junk(compiled(scheme, path, guarded=True))


def test_any_bytes_serve_on_this_cpu():
    kem = Kem(NEW, LinkedProgram(built(NEW, paths.DISPATCH)))
    kem.runner.command = kem.runner.command[-1:]
    check_junk(kem)
    check_products(kem.runner)


def check_junk(kem):
    scheme = kem.scheme
    pks, sks, cts = map(junk, scheme.sizes)
    _, r_noise, _, sk, _, _ = sample(scheme)
    check_records(kem, [sample(scheme)])
    assert kem.enc(pks, [r_noise] * len(pks)) == [scheme.enc(pk, model.short_from(r_noise)) for pk in pks]
    for keys in (sks, sks[::-1], [sk] * len(cts)):
        assert kem.dec(cts, keys) == list(map(scheme.rejection, cts, keys))


def check_products(runner):
    rng, most = random.Random(2), Q // 2
    fs = [[most] * P, [-most] * P, rng.choices([-most, most], k=P), rng.choices(range(-most, most + 1), k=P)]
    gs = [[1] * P, [(-1) ** i for i in range(P)], [0] * (P - 1) + [-1], rng.choices([-1, 0, 1], k=P)]
    fs += [[-(2**15)] * P, rng.choices([-(2**15), 2**15 - 1], k=P)]
    gs += [[2] * P, rng.choices([-2, 2], k=P)]
    calls, expected = [], []
    for f in fs:
        for g in gs:
            stored = bytearray(array("h", f))
            h = stored if len(calls) % 3 == 0 else bytearray(2 * P)
            calls.append(("sntrup761_mul_small", [h, stored, bytearray(array("b", g))]))
            expected.append(model.multiply(f, g, Q))
    runner.run(calls)
    assert [array("h", args[0]).tolist() for _, args in calls] == expected


@new_paths
def test_the_product_with_a_small_polynomial(path):
    check_products(compiled(NEW, path).runner)


@new_paths
def test_the_backend_names_the_path(path):
    here = next((name for name in ("avx512", "avx2") if name in host_features()), "portable")
    names = {"x86-mulx": "avx2", "x86-on-haswell": "avx2", "x86-dispatch": here, "x86_64-llc": here}
    expected = "neon" if path.target == "aarch64" else names.get(path.name, "portable")
    assert compiled(NEW, path).runner.run([("sntrup761_backend", [])]) == [expected]


@both
def test_only_the_invertibility_of_g_is_public(scheme, path):
    made = built(scheme, path)
    functions = made.manifest.interface.functions
    assert not audit_library(made.manifest.interface, [made.object]).findings
    assert not any(f.vartime or any(p.public for p in f.parameters) for f in functions)
    declassified = {f.name: f.declassified for f in functions if f.declassified}
    assert declassified == {f"{scheme.name}_keypair": ("g_is_invertible",)}


def test_the_header_has_the_promised_declarations():
    header = built(NEW, paths.DISPATCH).files["sntrup761.h"].decode().splitlines()
    assert {
        "typedef void sntrup761_rng(void *ctx, size_t n, uint8_t *out);",
        "void sntrup761_keypair(uint8_t pk[1158], uint8_t sk[1763], sntrup761_rng *rng, void *ctx);",
        "void sntrup761_enc(uint8_t ct[1039], uint8_t key[32], const uint8_t pk[1158], sntrup761_rng *rng, "
        "void *ctx);",
        "void sntrup761_dec(uint8_t key[32], const uint8_t ct[1039], const uint8_t sk[1763]);",
        "void sntrup761_mul_small(int16_t h[761], const int16_t f[761], const int8_t g[761]);",
    } <= set(header)


def test_the_example_agrees_on_a_key(tmp_path, monkeypatch, capsys):
    write_built([built(NEW, paths.DISPATCH)], tmp_path)
    monkeypatch.setattr("sys.argv", ["key_exchange.py", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / "key_exchange.py"), run_name="__main__")
    keys = [line.split()[-1] for line in capsys.readouterr().out.splitlines()[-3:]]
    assert keys[0] == keys[1] != keys[2]
