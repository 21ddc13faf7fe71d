//! fiat-crypto. Each of its element types is a lone array of limbs, which the pointer casts rely on.

use crate::Field;
use fiat_crypto::{curve25519_64::*, curve25519_solinas_64::*, p256_64::*, p384_64::*, p521_64::*};
use fiat_crypto::{secp256k1_dettman_64::*, secp256k1_montgomery_64::*};
use std::mem::{transmute_copy, zeroed};

/// The value that a fiat function writes to its first argument.
#[inline(always)]
unsafe fn output<T>(function: impl FnOnce(&mut T)) -> T {
    let mut result = zeroed();
    function(&mut result);
    result
}

/// A C entry point, whose result may overwrite an operand, for a function and an optional carry after it.
macro_rules! entry {
    ($function:ident($($operand:ident),*) $(then $carry:ident)?) => {{
        unsafe extern "C" fn entry(z: *mut u8, $($operand: *const u8),*) {
            let result = output(|out| $function(out, $(&*$operand.cast()),*));
            $(let result = output(|out| $carry(out, &result));)?
            *z.cast() = result
        }
        Some(entry as _)
    }};
}

unsafe fn from_bytes<T>(bytes: &[u8]) -> T {
    assert_eq!(bytes.len(), size_of::<T>());
    bytes.as_ptr().cast::<T>().read_unaligned()
}

unsafe fn to_bytes<T>(out: &mut [u8], value: T) {
    assert_eq!(out.len(), size_of::<T>());
    out.as_mut_ptr().cast::<T>().write_unaligned(value)
}

macro_rules! montgomery {
    ($limbs:literal, $to:ident, $from:ident, $mul:ident, $sqr:ident, $add:ident, $sub:ident,
     $one:ident, $msat:ident, $divstep:ident, $opp:ident, $select:ident, $scale:ident) => {{
        /// Bernstein and Yang's inversion from fiat's one divstep, for as many steps as its scale assumes.
        unsafe extern "C" fn inv(z: *mut u8, x: *const u8) {
            let (mut d, mut f, mut g) = (1, output($msat), [0; $limbs + 1]);
            let (mut v, mut r) = ([0; $limbs], output($one).0);
            g[..$limbs].copy_from_slice(&output(|out| $from(out, &*x.cast())).0);
            for _ in 0..(49 * 64 * $limbs + 57) / 17 {
                let old = (d, f, g, v, r);
                $divstep(&mut d, &mut f, &mut g, &mut v, &mut r, old.0, &old.1, &old.2, &old.3, &old.4);
            }
            let negated = output(|out| $opp(out, &transmute_copy(&v))).0;
            let signed = output(|out| $select(out, (f[$limbs] >> 63) as u8, &v, &negated));
            *z.cast() = output(|out| $mul(out, &transmute_copy(&signed), &transmute_copy(&output($scale))))
        }

        Field {
            size: 8 * $limbs,
            load: |z, bytes| unsafe { $to(&mut *z.cast(), &from_bytes(bytes)) },
            store: |out, x| unsafe { to_bytes(out, output(|plain| $from(plain, &*x.cast()))) },
            op: |name| match name {
                "mul" => entry!($mul(x, y)),
                "sqr" => entry!($sqr(x)),
                "add" => entry!($add(x, y)),
                "sub" => entry!($sub(x, y)),
                "inv" => Some(inv as _),
                _ => None,
            },
        }
    }};
}

/// A sum is carried, because fiat allows only a carried value as the operand of another sum.
macro_rules! unsaturated {
    ($limbs:literal, $decode:ident, $encode:ident, $mul:ident, $sqr:ident, $add:ident, $sub:ident, $carry:ident) => {
        Field {
            size: 8 * $limbs,
            load: |z, bytes| unsafe { $decode(&mut *z.cast(), &from_bytes(bytes)) },
            store: |out, x| unsafe { to_bytes(out, output(|bytes| $encode(bytes, &*x.cast()))) },
            op: |name| match name {
                "mul" => entry!($mul(x, y)),
                "sqr" => entry!($sqr(x)),
                "add" => entry!($add(x, y) then $carry),
                "sub" => entry!($sub(x, y) then $carry),
                _ => None,
            },
        }
    };
}

/// Four full limbs, which hold any number below 2^256.
const SOLINAS_25519: Field = Field {
    size: 32,
    load: |z, bytes| unsafe { *z.cast() = from_bytes::<[u64; 4]>(bytes) },
    store: |out, x| unsafe { to_bytes(out, *x.cast::<[u64; 4]>()) },
    op: |name| match name {
        "mul" => entry!(fiat_curve25519_solinas_mul(x, y)),
        "sqr" => entry!(fiat_curve25519_solinas_square(x)),
        _ => None,
    },
};

/// Five limbs in radix 2^52. The number may pass 2^256, so storing folds the excess back in.
const DETTMAN_SECP256K1: Field = Field {
    size: 40,
    load: |z, bytes| unsafe {
        let bit = |i: usize| bytes.get(i / 8).map_or(0, |byte| u64::from(byte >> (i % 8) & 1));
        *z.cast() = [0, 1, 2, 3, 4].map(|limb| (0..52).map(|i| bit(52 * limb + i) << i).sum::<u64>())
    },
    store: |out, x| unsafe {
        let mut limbs = *x.cast::<[u64; 5]>();
        for _ in 0..2 {
            limbs[0] += (limbs[4] >> 48) * 0x1000003d1;
            limbs[4] &= (1 << 48) - 1;
            for i in 0..4 {
                limbs[i + 1] += limbs[i] >> 52;
                limbs[i] &= (1 << 52) - 1;
            }
        }
        for (i, byte) in out.iter_mut().enumerate() {
            *byte = (0..8).map(|j| ((limbs[(8 * i + j) / 52] >> ((8 * i + j) % 52) & 1) as u8) << j).sum()
        }
    },
    op: |name| match name {
        "mul" => entry!(fiat_secp256k1_dettman_mul(x, y)),
        "sqr" => entry!(fiat_secp256k1_dettman_square(x)),
        _ => None,
    },
};

pub fn open(name: &str) -> Option<Field> {
    Some(match name {
        "p256-p" => montgomery!(
            4,
            fiat_p256_to_montgomery,
            fiat_p256_from_montgomery,
            fiat_p256_mul,
            fiat_p256_square,
            fiat_p256_add,
            fiat_p256_sub,
            fiat_p256_set_one,
            fiat_p256_msat,
            fiat_p256_divstep,
            fiat_p256_opp,
            fiat_p256_selectznz,
            fiat_p256_divstep_precomp
        ),
        "p384-p" => montgomery!(
            6,
            fiat_p384_to_montgomery,
            fiat_p384_from_montgomery,
            fiat_p384_mul,
            fiat_p384_square,
            fiat_p384_add,
            fiat_p384_sub,
            fiat_p384_set_one,
            fiat_p384_msat,
            fiat_p384_divstep,
            fiat_p384_opp,
            fiat_p384_selectznz,
            fiat_p384_divstep_precomp
        ),
        "secp256k1-p" => montgomery!(
            4,
            fiat_secp256k1_montgomery_to_montgomery,
            fiat_secp256k1_montgomery_from_montgomery,
            fiat_secp256k1_montgomery_mul,
            fiat_secp256k1_montgomery_square,
            fiat_secp256k1_montgomery_add,
            fiat_secp256k1_montgomery_sub,
            fiat_secp256k1_montgomery_set_one,
            fiat_secp256k1_montgomery_msat,
            fiat_secp256k1_montgomery_divstep,
            fiat_secp256k1_montgomery_opp,
            fiat_secp256k1_montgomery_selectznz,
            fiat_secp256k1_montgomery_divstep_precomp
        ),
        "unsaturated curve25519-p" => unsaturated!(
            5,
            fiat_25519_from_bytes,
            fiat_25519_to_bytes,
            fiat_25519_carry_mul,
            fiat_25519_carry_square,
            fiat_25519_add,
            fiat_25519_sub,
            fiat_25519_carry
        ),
        "unsaturated p521-p" => unsaturated!(
            9,
            fiat_p521_from_bytes,
            fiat_p521_to_bytes,
            fiat_p521_carry_mul,
            fiat_p521_carry_square,
            fiat_p521_add,
            fiat_p521_sub,
            fiat_p521_carry
        ),
        "unsaturated secp256k1-p" => DETTMAN_SECP256K1,
        "solinas curve25519-p" => SOLINAS_25519,
        _ => return None,
    })
}
