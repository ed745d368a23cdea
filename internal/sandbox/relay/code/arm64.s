// The relay for Linux on arm64, in Go's assembly language. The package comment describes the protocol.
// After a change, run `go generate` in the folder above, which also defines REQUEST, the address of the request.

#include "textflag.h"

#define SYS_read  63
#define SYS_write 64
#define SYS_exit  93

// READ reads R2 bytes of standard input to the address in R1, and advances R1.
// It exits at the end of the input, or on an error. Its arguments name its two labels.
#define READ(again, done)  \
again:                     \
	CBZ  R2, done;         \
	MOVD $0, R0;           \
	MOVD $SYS_read, R8;    \
	SVC;                   \
	CMP  $0, R0;           \
	BLE  exit;             \
	ADD  R0, R1;           \
	SUB  R0, R2;           \
	B    again;            \
done:

TEXT relay(SB), NOSPLIT|NOFRAME, $0
	MOVD $REQUEST, R19

next:
	// Read the request's eight words, and then its data.
	MOVD R19, R1
	MOVD $64, R2
	READ(words, wordsDone)
	MOVD 48(R19), R2
	READ(data, dataDone)

	// Make the call.
	LDP 0(R19), (R8, R0)
	LDP 16(R19), (R1, R2)
	LDP 32(R19), (R3, R4)
	SVC

	// The result replaces the last word, the reply's length, so that one write sends it and the data behind it.
	ADD  $56, R19, R1
	MOVD (R1), R2
	MOVD R0, (R1)
	MOVD $1, R0
	MOVD $SYS_write, R8
	SVC
	CMP  R2, R0
	BEQ  next

exit:
	// The status is the result of the last call, and so 0 at the end of the input.
	MOVD $SYS_exit, R8
	SVC
