// Package relay opens ports on a container's loopback for the host.
//
// Only a process inside can listen there, and an image need hold no program that
// does. Nor can reprise go in: it may be built for another system, and it holds
// the bundled solutions. So what goes in is a program of some forty instructions
// that makes the system calls it is sent, with no more rights than any other process
// there. All the logic stays on the host, which takes the replies as untrusted data.
//
// The program's source is in the folder code, beside the machine code that `go generate` assembles from it.
//
// A request is eight words (the call's number, five arguments, and the lengths
// of the data that follows and of the reply), then the data, which lands at
// dataAddress. A reply is the result's word, then the bytes at dataAddress.
package relay

import (
	"debug/elf"
	_ "embed"
	"encoding/binary"
	"fmt"
)

//go:generate go test -count=1 -run TestMachineCodeMatchesItsSource . -update

var (
	//go:embed code/amd64.bin
	amd64Code []byte
	//go:embed code/arm64.bin
	arm64Code []byte
)

// The layout of the program's memory.
const (
	loadAddress    = 0x400000
	requestAddress = 0x410000
	dataAddress    = requestAddress + 64
	maxData        = 256 << 10
)

// calls holds an architecture's system call numbers.
type calls struct {
	read, close, ioctl, ppoll, socket, bind, listen, accept4, getsockname, setsockopt, sendto, shutdown, getpid, recvmsg, sendmsg int
}

type architecture struct {
	machine elf.Machine
	code    []byte
	calls
}

var architectures = map[string]architecture{
	"amd64": {elf.EM_X86_64, amd64Code, calls{
		read: 0, close: 3, ioctl: 16, ppoll: 271, socket: 41, bind: 49, listen: 50, accept4: 288,
		getsockname: 51, setsockopt: 54, sendto: 44, shutdown: 48, getpid: 39, recvmsg: 47, sendmsg: 46,
	}},
	"arm64": {elf.EM_AARCH64, arm64Code, calls{
		read: 63, close: 57, ioctl: 29, ppoll: 73, socket: 198, bind: 200, listen: 201, accept4: 242,
		getsockname: 204, setsockopt: 208, sendto: 206, shutdown: 210, getpid: 172, recvmsg: 212, sendmsg: 211,
	}},
}

// Program returns the executable for Linux on arch, which is amd64 or arm64.
func Program(arch string) ([]byte, error) {
	a, known := architectures[arch]
	if !known {
		return nil, fmt.Errorf("containers on %s are not supported, only on amd64 and arm64", arch)
	}
	const headerSize, segmentSize = 64, 56
	const start = headerSize + 2*segmentSize
	size := uint64(start + len(a.code))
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
