//! PQClean's AVX2 code for sntrup761, behind the signatures of gen/sntrup761.py.
//!
//! The linker's --wrap sends its requests for random bytes to the caller's generator, so that both sides of
//! a race draw the same bytes at the same cost, and neither makes a system call.

use crate::Field;
use pqcrypto_ntruprime::ffi::*;
use std::ffi::{c_int, c_void};

type Rng = unsafe extern "C" fn(*mut c_void, usize, *mut u8);

static mut SOURCE: Option<(Rng, *mut c_void)> = None;

extern "C" {
    fn PQCLEAN_SNTRUP761_AVX2_crypto_core_multsntrup761(h: *mut i16, f: *const i16, g: *const i8) -> c_int;
}

pub fn open(_name: &str) -> Option<Field> {
    None
}

#[no_mangle]
unsafe extern "C" fn __wrap_PQCRYPTO_RUST_randombytes(out: *mut u8, n: usize) -> c_int {
    let (rng, ctx) = SOURCE.unwrap();
    rng(ctx, n, out);
    0
}

#[no_mangle]
unsafe extern "C" fn sntrup761_keypair(pk: *mut u8, sk: *mut u8, rng: Rng, ctx: *mut c_void) {
    SOURCE = Some((rng, ctx));
    PQCLEAN_SNTRUP761_AVX2_crypto_kem_keypair(pk, sk);
}

#[no_mangle]
unsafe extern "C" fn sntrup761_enc(ct: *mut u8, key: *mut u8, pk: *const u8, rng: Rng, ctx: *mut c_void) {
    SOURCE = Some((rng, ctx));
    PQCLEAN_SNTRUP761_AVX2_crypto_kem_enc(ct, key, pk);
}

#[no_mangle]
unsafe extern "C" fn sntrup761_dec(key: *mut u8, ct: *const u8, sk: *const u8) {
    PQCLEAN_SNTRUP761_AVX2_crypto_kem_dec(key, ct, sk);
}

#[no_mangle]
unsafe extern "C" fn sntrup761_mul_small(h: *mut i16, f: *const i16, g: *const i8) {
    PQCLEAN_SNTRUP761_AVX2_crypto_core_multsntrup761(h, f, g);
}
