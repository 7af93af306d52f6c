//go:build !purego

#include "textflag.h"

// func line(address uintptr)
TEXT ·line(SB), NOSPLIT, $0-8
	MOVQ       address+0(FP), AX
	PREFETCHT0 (AX)
	RET

// func lines(address, size uintptr)
// The number of steps depends only on the size, so that it is predictable.
TEXT ·lines(SB), NOSPLIT, $0-16
	MOVQ address+0(FP), AX
	MOVQ size+8(FP), BX
	LEAQ -1(AX)(BX*1), BX

next:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JLT        next
	PREFETCHT0 (BX)
	RET
