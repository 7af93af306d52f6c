//go:build !purego

#include "textflag.h"

// func matchChunks(masks []uint64, text []byte, b byte)
TEXT ·matchChunks(SB), NOSPLIT, $0-49
	MOVQ    masks_base+0(FP), DI
	MOVQ    masks_len+8(FP), CX
	MOVQ    text_base+24(FP), SI
	MOVBLZX b+48(FP), AX

	// Fill X0 with b.
	IMULL  $0x01010101, AX
	MOVQ   AX, X0
	PSHUFL $0, X0, X0
	JMP    test

chunk:
	MOVOU    (SI), X1
	MOVOU    16(SI), X2
	MOVOU    32(SI), X3
	MOVOU    48(SI), X4
	PCMPEQB  X0, X1
	PCMPEQB  X0, X2
	PCMPEQB  X0, X3
	PCMPEQB  X0, X4
	PMOVMSKB X1, AX
	PMOVMSKB X2, BX
	PMOVMSKB X3, DX
	PMOVMSKB X4, R8
	SHLQ     $16, BX
	SHLQ     $32, DX
	SHLQ     $48, R8
	ORQ      BX, AX
	ORQ      R8, DX
	ORQ      DX, AX
	MOVQ     AX, (DI)
	ADDQ     $64, SI
	ADDQ     $8, DI

test:
	DECQ CX
	JGE  chunk
	RET
