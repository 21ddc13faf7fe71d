//! blst's elements have the layout of `fp_t`, so they go in and come out with no conversion.

use blst::{blst_fp, blst_fp_from_uint64, blst_fp_mul};

extern "C" {
    fn fp_mul(z: *mut blst_fp, x: *const blst_fp, y: *const blst_fp);
}

fn main() {
    let (mut x, mut ours, mut theirs) = Default::default();
    unsafe {
        blst_fp_from_uint64(&mut x, [3, 1, 4, 1, 5, 9].as_ptr());
        for _ in 0..1000 {
            fp_mul(&mut ours, &x, &x);
            blst_fp_mul(&mut theirs, &x, &x);
            assert_eq!(ours, theirs);
            x = ours;
        }
    }
    println!("1000 products agree with blst's, limb for limb");
}
