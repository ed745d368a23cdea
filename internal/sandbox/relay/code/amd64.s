// The relay for Linux on amd64, in Go's assembly language. The package comment describes the protocol.
// After a change, run `go generate` in the folder above, which also defines REQUEST, the address of the request.

#include "textflag.h"

#define SYS_read  0
#define SYS_write 1
#define SYS_exit  60

// READ reads DX bytes of standard input to the address in SI, and advances SI.
// It exits at the end of the input, or on an error. Its arguments name its two labels.
#define READ(again, done)  \
again:                     \
	TESTL DX, DX;          \
	JEQ   done;            \
	MOVL  $SYS_read, AX;   \
	MOVL  $0, DI;          \
	SYSCALL;               \
	TESTL AX, AX;          \
	JLE   exit;            \
	ADDL  AX, SI;          \
	SUBL  AX, DX;          \
	JMP   again;           \
done:

TEXT relay(SB), NOSPLIT|NOFRAME, $0
	MOVL $REQUEST, BX

next:
	// Read the request's eight words, and then its data.
	MOVL BX, SI
	MOVL $64, DX
	READ(words, wordsDone)
	MOVL 48(BX), DX
	READ(data, dataDone)

	// Make the call.
	MOVQ 0(BX), AX
	MOVQ 8(BX), DI
	MOVQ 16(BX), SI
	MOVQ 24(BX), DX
	MOVQ 32(BX), R10
	MOVQ 40(BX), R8
	SYSCALL

	// The result replaces the last word, the reply's length, so that one write sends it and the data behind it.
	LEAL 56(BX), SI
	MOVL (SI), DX
	MOVQ AX, (SI)
	MOVL $SYS_write, AX
	MOVL $1, DI
	SYSCALL
	CMPL AX, DX
	JEQ  next

exit:
	// The status is in DI: 0 after a read, and 1 after a short write.
	MOVL $SYS_exit, AX
	SYSCALL
