// gnark-crypto behind the interface of ../peer.h. A call from C into Go costs more than a product, so this
// library has the loops of ../../loops.h too, and an operation is a handle that only they understand.
package main

/*
#include <stddef.h>
#include <stdint.h>
struct job { uintptr_t op; void *records, *chain; size_t slot, count, next; };
*/
import "C"

import (
	"slices"
	"unsafe"

	bls12377p "github.com/consensys/gnark-crypto/ecc/bls12-377/fp"
	bls12381p "github.com/consensys/gnark-crypto/ecc/bls12-381/fp"
	bls12381r "github.com/consensys/gnark-crypto/ecc/bls12-381/fr"
	bn254p "github.com/consensys/gnark-crypto/ecc/bn254/fp"
	bn254r "github.com/consensys/gnark-crypto/ecc/bn254/fr"
	bw6761p "github.com/consensys/gnark-crypto/ecc/bw6-761/fp"
	secp256k1p "github.com/consensys/gnark-crypto/ecc/secp256k1/fp"
	p256p "github.com/consensys/gnark-crypto/ecc/secp256r1/fp"
)

type element[E any] interface {
	*E
	SetBytes([]byte) *E
	Marshal() []byte
}

// A walk makes n calls, which form a chain or are independent.
type walk func(job *C.struct_job, n int, chained bool)

type field struct {
	size  uintptr
	load  func(z unsafe.Pointer, bigEndian []byte)
	store func(x unsafe.Pointer) []byte
	walks []walk // in the order of operations
}

var operations = []string{"mul", "add", "sub", "sqr", "inv"}

func newField[E any, P element[E]](mul, add, sub func(z, x, y *E) *E, sqr, inv func(z, x *E) *E) field {
	return field{
		size:  unsafe.Sizeof(*new(E)),
		load:  func(z unsafe.Pointer, bigEndian []byte) { P((*E)(z)).SetBytes(bigEndian) },
		store: func(x unsafe.Pointer) []byte { return P((*E)(x)).Marshal() },
		walks: []walk{newWalk(mul, nil), newWalk(add, nil), newWalk(sub, nil), newWalk(nil, sqr), newWalk(nil, inv)},
	}
}

// Exactly one of binary and unary is given. Wrapping one as the other would cost the peer a second call.
func newWalk[E any](binary func(z, x, y *E) *E, unary func(z, x *E) *E) walk {
	return func(job *C.struct_job, n int, chained bool) {
		slot, first, chain := int(job.slot), job.records, (*E)(job.chain)
		at, end := 3*slot*int(job.next), 3*slot*int(job.count)
		job.next = (job.next + C.size_t(n)) % job.count
		for ; n > 0; n-- {
			z, x := chain, chain
			if !chained {
				z, x = (*E)(unsafe.Add(first, at+2*slot)), (*E)(unsafe.Add(first, at))
			}
			if binary != nil {
				binary(z, x, (*E)(unsafe.Add(first, at+slot)))
			} else {
				unary(z, x)
			}
			if at += 3 * slot; at == end {
				at = 0
			}
		}
	}
}

type (
	p377 = *bls12377p.Element
	p381 = *bls12381p.Element
	r381 = *bls12381r.Element
	p254 = *bn254p.Element
	r254 = *bn254r.Element
	p761 = *bw6761p.Element
	k256 = *secp256k1p.Element
	p256 = *p256p.Element
)

var fields = map[string]field{
	"bls12-377-p": newField(p377.Mul, p377.Add, p377.Sub, p377.Square, p377.Inverse),
	"bls12-381-p": newField(p381.Mul, p381.Add, p381.Sub, p381.Square, p381.Inverse),
	"bls12-381-r": newField(r381.Mul, r381.Add, r381.Sub, r381.Square, r381.Inverse),
	"bn254-p":     newField(p254.Mul, p254.Add, p254.Sub, p254.Square, p254.Inverse),
	"bn254-r":     newField(r254.Mul, r254.Add, r254.Sub, r254.Square, r254.Inverse),
	"bw6-761-p":   newField(p761.Mul, p761.Add, p761.Sub, p761.Square, p761.Inverse),
	"secp256k1-p": newField(k256.Mul, k256.Add, k256.Sub, k256.Square, k256.Inverse),
	"p256-p":      newField(p256.Mul, p256.Add, p256.Sub, p256.Square, p256.Inverse),
}

var open field

//export peer_open
func peer_open(name *C.char, p unsafe.Pointer, n C.size_t) C.size_t {
	open = fields[C.GoString(name)]
	return C.size_t(open.size)
}

//export peer_op
func peer_op(name *C.char) C.uintptr_t {
	return C.uintptr_t(slices.Index(operations, C.GoString(name)) + 1)
}

//export peer_load
func peer_load(z, in unsafe.Pointer, n C.size_t) {
	bytes := C.GoBytes(in, C.int(n))
	slices.Reverse(bytes)
	open.load(z, bytes)
}

//export peer_store
func peer_store(out *byte, n C.size_t, x unsafe.Pointer) {
	bytes := open.store(x)
	slices.Reverse(bytes)
	copy(unsafe.Slice(out, n), bytes)
}

//export loop_throughput
func loop_throughput(job *C.struct_job, n C.size_t) { open.walks[job.op-1](job, int(n), false) }

//export loop_latency
func loop_latency(job *C.struct_job, n C.size_t) { open.walks[job.op-1](job, int(n), true) }

//export loop_bn254_r_vector_mul
func loop_bn254_r_vector_mul(z, x, y unsafe.Pointer, length, n C.size_t) {
	vector := func(p unsafe.Pointer) bn254r.Vector { return unsafe.Slice((*bn254r.Element)(p), length) }
	products := vector(z)
	for ; n > 0; n-- {
		products.Mul(vector(x), vector(y))
	}
}

func main() {}
