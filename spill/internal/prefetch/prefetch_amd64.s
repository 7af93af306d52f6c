//go:build !purego

#include "textflag.h"

// func intoSecondLevel(base, size uintptr, indexes []uint32)
TEXT ·intoSecondLevel(SB), NOSPLIT, $0-40
	MOVQ base+0(FP), AX
	MOVQ size+8(FP), BX
	MOVQ indexes_base+16(FP), SI
	MOVQ indexes_len+24(FP), CX
	LEAQ (SI)(CX*4), DI
	JMP  test

next:
	MOVL       (SI), DX
	IMULQ      BX, DX
	PREFETCHT1 (AX)(DX*1)
	ADDQ       $4, SI

test:
	CMPQ SI, DI
	JB   next
	RET
