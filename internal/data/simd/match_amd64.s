//go:build !purego

#include "textflag.h"

// FILL sets all bytes of a register from the four equal ones in AX.
#define FILL(register) \
	MOVQ   AX, register \
	PSHUFL $0, register, register

// NEXT_CHUNK stores a chunk's mask, whose quarters are in AX, BX, DX and R8, and advances SI and DI.
#define NEXT_CHUNK \
	SHLQ $16, BX  \
	SHLQ $32, DX  \
	SHLQ $48, R8  \
	ORQ  BX, AX   \
	ORQ  R8, DX   \
	ORQ  DX, AX   \
	MOVQ AX, (DI) \
	ADDQ $64, SI  \
	ADDQ $8, DI

// func matchChunks(masks []uint64, text []byte, b byte)
TEXT ·matchChunks(SB), NOSPLIT, $0-49
	MOVQ    masks_base+0(FP), DI
	MOVQ    masks_len+8(FP), CX
	MOVQ    text_base+24(FP), SI
	MOVBLZX b+48(FP), AX

	// Fill X0 with b.
	IMULL $0x01010101, AX
	FILL(X0)
	JMP   test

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
	NEXT_CHUNK

test:
	DECQ CX
	JGE  chunk
	RET

// STOPS sets mask from the 16 bytes at an offset. A control character is the minimum of itself and 0x1f.
#define STOPS(offset, mask) \
	MOVOU    offset(SI), X3 \
	MOVO     X3, X4         \
	MOVO     X3, X5         \
	PMINUB   X2, X5         \
	PCMPEQB  X3, X5         \
	PCMPEQB  X0, X3         \
	PCMPEQB  X1, X4         \
	POR      X4, X3         \
	POR      X5, X3         \
	PMOVMSKB X3, mask

// func stopChunks(masks []uint64, text []byte)
TEXT ·stopChunks(SB), NOSPLIT, $0-48
	MOVQ masks_base+0(FP), DI
	MOVQ masks_len+8(FP), CX
	MOVQ text_base+24(FP), SI
	MOVL $0x22222222, AX
	FILL(X0)
	MOVL $0x5c5c5c5c, AX
	FILL(X1)
	MOVL $0x1f1f1f1f, AX
	FILL(X2)
	JMP  test

chunk:
	STOPS(0, AX)
	STOPS(16, BX)
	STOPS(32, DX)
	STOPS(48, R8)
	NEXT_CHUNK

test:
	DECQ CX
	JGE  chunk
	RET
