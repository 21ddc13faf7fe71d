// Calls a generated library through cgo:
//
//	go generate main.go && go run main.go
package main

//go:generate mcldsl gen bn254-r --name fr --ops set_u64,inv,to_bytes -o generated

/*
#cgo CFLAGS: -I${SRCDIR}/generated
#cgo LDFLAGS: -L${SRCDIR}/generated -lfr
#include "fr.h"
*/
import "C"

import (
	"fmt"
	"math/big"
)

func main() {
	var x C.fr_t
	var bytes [C.FR_BYTES]byte
	C.fr_set_u64(&x, 7)
	C.fr_inv(&x, &x)
	C.fr_to_bytes((*C.uint8_t)(&bytes[0]), &x)
	fmt.Println("1/7 =", new(big.Int).SetBytes(bytes[:]))
}
