use crate::Field;
use ark_ff::{BigInteger, Fp, MontBackend, MontConfig, PrimeField};

/// In place, because copying the product from a temporary would stall on the stores that made it.
unsafe extern "C" fn mul<F: PrimeField>(z: *mut F, x: *const F, y: *const F) {
    if z.cast_const() != x {
        *z = *x
    }
    *z *= &*y
}

unsafe extern "C" fn sqr<F: PrimeField>(z: *mut F, x: *const F) {
    *z = (*x).square()
}

unsafe extern "C" fn add<F: PrimeField>(z: *mut F, x: *const F, y: *const F) {
    *z = *x + &*y
}

unsafe extern "C" fn sub<F: PrimeField>(z: *mut F, x: *const F, y: *const F) {
    *z = *x - &*y
}

unsafe extern "C" fn inv<F: PrimeField>(z: *mut F, x: *const F) {
    *z = (*x).inverse().unwrap_or_default()
}

fn field<F: PrimeField>() -> Field {
    Field {
        size: size_of::<F>(),
        load: |z, bytes| unsafe { *z.cast() = F::from_le_bytes_mod_order(bytes) },
        store: |out, x| unsafe {
            out.copy_from_slice(&(*x.cast::<F>()).into_bigint().to_bytes_le()[..out.len()])
        },
        op: |name| match name {
            "mul" => Some(mul::<F> as _),
            "sqr" => Some(sqr::<F> as _),
            "add" => Some(add::<F> as _),
            "sub" => Some(sub::<F> as _),
            "inv" => Some(inv::<F> as _),
            _ => None,
        },
    }
}

// The generator serves only roots, which are not timed, so any non-residue will do.
macro_rules! field {
    ($limbs:literal, $non_residue:tt, $modulus:tt) => {{
        #[derive(MontConfig)]
        #[modulus = $modulus]
        #[generator = $non_residue]
        struct Config;
        Some(field::<Fp<MontBackend<Config, $limbs>, $limbs>>())
    }};
}

#[rustfmt::skip]
pub fn open(name: &str) -> Option<Field> {
    match name {
        "bls12-381-p" => field!(6, "2", "4002409555221667393417789825735904156556882819939007885332058136124031650490837864442687629129015664037894272559787"),
        "bls12-381-r" => field!(4, "5", "52435875175126190479447740508185965837690552500527637822603658699938581184513"),
        "bn254-p" => field!(4, "3", "21888242871839275222246405745257275088696311157297823662689037894645226208583"),
        "bls12-377-p" => field!(6, "5", "258664426012969094010652733694893533536393512754914660539884262666720468348340822774968888139573360124440321458177"),
        "secp256k1-p" => field!(4, "3", "115792089237316195423570985008687907853269984665640564039457584007908834671663"),
        "curve25519-p" => field!(4, "2", "57896044618658097711785492504343953926634992332820282019728792003956564819949"),
        "p256-p" => field!(4, "3", "115792089210356248762697446949407573530086143415290314195533631308867097853951"),
        "p384-p" => field!(6, "19", "39402006196394479212279040100143613805079739270465446667948293404245721771496870329047266088258938001861606973112319"),
        "p521-p" => field!(9, "3", "6864797660130609714981900799081393217269435300143305409394463459185543183397656052122559640661454554977296311391480858037121987999716643812574028291115057151"),
        "csidh512" => field!(8, "2", "5326738796327623094747867617954605554069371494832722337612446642054009560026576537626892113026381253624626941643949444792662881241621373288942880288065659"),
        "bw6-761-p" => field!(12, "2", "6891450384315732539396789682275657542479668912536150109513790160209623422243491736087683183289411687640864567753786613451161759120554247759349511699125301598951605099378508850372543631423596795951899700429969112842764913119068299"),
        _ => None,
    }
}
