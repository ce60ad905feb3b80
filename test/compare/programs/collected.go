// SPDX-License-Identifier: BSD-3-Clause
// Copyright the pindown authors

// The row for Go, whose collector gives pages back by direct system calls.
package main

// #include "compare.h"
import "C"

import (
	"runtime"
	"runtime/debug"
	"unsafe"
)

const length, rounds, sends = 512 << 10, 5, 3

func main() {
	runtime.LockOSThread()
	C.compare_open()
	for i := 0; i < rounds; i++ {
		buffer := make([]byte, length)
		C.compare_use(unsafe.Pointer(&buffer[0]), length, sends)
		// What the collector would do by itself, in its own time.
		debug.FreeOSMemory()
	}
	C.compare_end_row(C.CString("Go through cgo"))
	C.compare_close()
}
