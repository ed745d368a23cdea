// Package relay opens ports on a container's loopback for the host.
//
// Only a process inside can listen there, and an image need hold no program that
// does. Nor can reprise go in: it may be built for another system, and it holds
// the bundled solutions. So what goes in is a program of some thirty instructions
// that makes the system calls it is sent, with no more rights than any other process
// there. All the logic stays on the host, which takes the replies as untrusted data.
//
// A request is eight words (the call's number, five arguments, and the lengths
// of the data that follows and of the reply), then the data, which lands at
// dataAddress. A reply is the result's word, then the bytes at dataAddress.
package relay

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
)

const (
	loadAddress    = 0x400000
	requestAddress = 0x410000
	dataAddress    = requestAddress + 64
	maxData        = 256 << 10
)

// calls holds an architecture's system call numbers.
type calls struct{ read, close, ioctl, ppoll, socket, bind, listen, accept4, getsockname, setsockopt, sendto, shutdown, getpid int }

type architecture struct {
	machine elf.Machine
	code    any
	calls
}

var architectures = map[string]architecture{
	"amd64": {elf.EM_X86_64, []byte{
		0xbb, 0x00, 0x00, 0x41, 0x00, // next: mov ebx, requestAddress
		0x89, 0xde, //                         mov esi, ebx
		0xba, 0x40, 0x00, 0x00, 0x00, //       mov edx, 64
		0xe8, 0x3c, 0x00, 0x00, 0x00, //       call fill
		0x8b, 0x53, 0x30, //                   mov edx, [rbx+48]
		0xe8, 0x34, 0x00, 0x00, 0x00, //       call fill
		0x48, 0x8b, 0x03, //                   mov rax, [rbx]
		0x48, 0x8b, 0x7b, 0x08, //             mov rdi, [rbx+8]
		0x48, 0x8b, 0x73, 0x10, //             mov rsi, [rbx+16]
		0x48, 0x8b, 0x53, 0x18, //             mov rdx, [rbx+24]
		0x4c, 0x8b, 0x53, 0x20, //             mov r10, [rbx+32]
		0x4c, 0x8b, 0x43, 0x28, //             mov r8, [rbx+40]
		0x0f, 0x05, //                         syscall
		0x8d, 0x73, 0x38, //                   lea esi, [rbx+56]
		0x8b, 0x16, //                         mov edx, [rsi]
		0x48, 0x89, 0x06, //                   mov [rsi], rax
		0xb8, 0x01, 0x00, 0x00, 0x00, //       mov eax, write
		0x89, 0xc7, //                         mov edi, eax
		0x0f, 0x05, //                         syscall
		0x39, 0xd0, //                         cmp eax, edx
		0x74, 0xb9, //                         je next
		0xeb, 0x13, //                         jmp exit
		0x01, 0xc6, //                   more: add esi, eax
		0x29, 0xc2, //                         sub edx, eax
		0x85, 0xd2, //                   fill: test edx, edx
		0x75, 0x01, //                         jne read
		0xc3,       //                         ret
		0x31, 0xc0, //                   read: xor eax, eax
		0x31, 0xff, //                         xor edi, edi
		0x0f, 0x05, //                         syscall
		0x85, 0xc0, //                         test eax, eax
		0x7f, 0xed, //                         jg more
		0xb8, 0x3c, 0x00, 0x00, 0x00, // exit: mov eax, exit
		0x0f, 0x05, //                         syscall
	}, calls{0, 3, 16, 271, 41, 49, 50, 288, 51, 54, 44, 48, 39}},
	"arm64": {elf.EM_AARCH64, []uint32{
		0xd2a00833, // next: mov x19, requestAddress
		0xaa1303e1, //       mov x1, x19
		0xd2800802, //       mov x2, 64
		0x94000014, //       bl fill
		0xf9401a62, //       ldr x2, [x19, 48]
		0x94000012, //       bl fill
		0xa9400268, //       ldp x8, x0, [x19]
		0xa9410a61, //       ldp x1, x2, [x19, 16]
		0xa9421263, //       ldp x3, x4, [x19, 32]
		0xd4000001, //       svc 0
		0x9100e261, //       add x1, x19, 56
		0xf9400022, //       ldr x2, [x1]
		0xf9000020, //       str x0, [x1]
		0xd2800020, //       mov x0, 1
		0xd2800808, //       mov x8, write
		0xd4000001, //       svc 0
		0xeb02001f, //       cmp x0, x2
		0x54fffde0, //       b.eq next
		0xd2800ba8, // exit: mov x8, exit
		0xd4000001, //       svc 0
		0xd65f03c0, // done: ret
		0x8b000021, // more: add x1, x1, x0
		0xcb000042, //       sub x2, x2, x0
		0xb4ffffa2, // fill: cbz x2, done
		0xd2800000, //       mov x0, 0
		0xd28007e8, //       mov x8, read
		0xd4000001, //       svc 0
		0xf100001f, //       cmp x0, 0
		0x54ffff2c, //       b.gt more
		0x17fffff5, //       b exit
	}, calls{63, 57, 29, 73, 198, 200, 201, 242, 204, 208, 206, 210, 172}},
}

// Program returns the executable for Linux on arch, which is amd64 or arm64.
func Program(arch string) ([]byte, error) {
	a, known := architectures[arch]
	if !known {
		return nil, fmt.Errorf("containers on %s are not supported, only on amd64 and arm64", arch)
	}
	const headerSize, segmentSize = 64, 56
	const start = headerSize + 2*segmentSize
	size := uint64(start + binary.Size(a.code))
	var program []byte
	for _, part := range []any{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(a.machine), Version: 1, Entry: loadAddress + start,
			Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 2,
		},
		elf.Prog64{
			Type:   uint32(elf.PT_LOAD),
			Flags:  uint32(elf.PF_R | elf.PF_X),
			Vaddr:  loadAddress,
			Filesz: size,
			Memsz:  size,
			Align:  1 << 16,
		},
		elf.Prog64{
			Type:   uint32(elf.PT_LOAD),
			Flags:  uint32(elf.PF_R | elf.PF_W),
			Vaddr:  requestAddress,
			Filesz: 1,
			Memsz:  64 + maxData,
			Align:  1 << 16,
		},
		a.code,
	} {
		var err error
		if program, err = binary.Append(program, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}
	return program, nil
}
