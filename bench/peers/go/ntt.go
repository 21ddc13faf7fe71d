package main

// #include <stddef.h>
import "C"

import (
	"unsafe"

	blsfft "github.com/consensys/gnark-crypto/ecc/bls12-381/fr/fft"
	bnfft "github.com/consensys/gnark-crypto/ecc/bn254/fr/fft"
	bearfft "github.com/consensys/gnark-crypto/field/babybear/fft"
	goldfft "github.com/consensys/gnark-crypto/field/goldilocks/fft"
	"github.com/consensys/gnark-crypto/utils"
)

// A transform works in place on one core, from natural order to natural order.
type transform func(x unsafe.Pointer)

func newTransform[E, D, O any](fft func([]E, D, ...O), decimation D, length uint64, options ...O) transform {
	return func(x unsafe.Pointer) {
		values := unsafe.Slice((*E)(x), length)
		fft(values, decimation, options...)
		utils.BitReverse(values)
	}
}

// The twiddles are made here, and so are not timed.
var transforms = map[string]func(n uint64) transform{
	"bls12-381-r": func(n uint64) transform {
		return newTransform(blsfft.NewDomain(n).FFT, blsfft.DIF, n, blsfft.WithNbTasks(1))
	},
	"bn254-r": func(n uint64) transform {
		return newTransform(bnfft.NewDomain(n).FFT, bnfft.DIF, n, bnfft.WithNbTasks(1))
	},
	"babybear": func(n uint64) transform {
		return newTransform(bearfft.NewDomain(n).FFT, bearfft.DIF, n, bearfft.WithNbTasks(1))
	},
	"goldilocks": func(n uint64) transform {
		return newTransform(goldfft.NewDomain(n).FFT, goldfft.DIF, n, goldfft.WithNbTasks(1))
	},
}

var openTransform transform

//export ntt_open
func ntt_open(name *C.char, length C.size_t) {
	openTransform = transforms[C.GoString(name)](uint64(length))
}

//export loop_ntt
func loop_ntt(x unsafe.Pointer, n C.size_t) {
	for ; n > 0; n-- {
		openTransform(x)
	}
}
