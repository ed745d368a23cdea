package relay

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write code/*.bin from code/*.s")

// `go generate` runs this test with -update.
func TestMachineCodeMatchesItsSource(t *testing.T) {
	for arch, a := range architectures {
		code := assemble(t, arch)
		if *update {
			if err := os.WriteFile("code/"+arch+".bin", code, 0o644); err != nil {
				t.Fatal(err)
			}
			continue
		}
		if !bytes.Equal(a.code, code) {
			t.Errorf("code/%[1]s.bin is not what code/%[1]s.s assembles to; run `go generate` here", arch)
		}
	}
}

// The parts of the assembler's listing: a function's size, a row of its bytes, and an address left to the linker.
var (
	listedSize       = regexp.MustCompile(`(?m)^relay STEXT .*\bsize=(\d+)`)
	listedBytes      = regexp.MustCompile(`(?m)^\t0x[0-9a-f]{4}((?: [0-9a-f]{2}){1,16})  `)
	listedRelocation = regexp.MustCompile(`(?m)^\trel `)
)

// assemble returns the machine code that Go's assembler makes of an architecture's source.
func assemble(t *testing.T, arch string) []byte {
	t.Helper()
	goroot := strings.TrimSpace(goCommand(t, arch, "env", "GOROOT"))
	listing := goCommand(t, arch, "tool", "asm", "-S", "-p", "main", "-I", filepath.Join(goroot, "pkg", "include"),
		"-D", fmt.Sprint("REQUEST=", requestAddress), "-o", filepath.Join(t.TempDir(), "relay.o"), "code/"+arch+".s")
	if listedRelocation.MatchString(listing) {
		t.Fatalf("the code for %s refers to a symbol, and it is never linked:\n%s", arch, listing)
	}
	var digits string
	for _, row := range listedBytes.FindAllStringSubmatch(listing, -1) {
		digits += strings.ReplaceAll(row[1], " ", "")
	}
	code, err := hex.DecodeString(digits)
	size := listedSize.FindStringSubmatch(listing)
	if err != nil || size == nil || size[1] != strconv.Itoa(len(code)) {
		t.Fatalf("the listing for %s is not in the expected form:\n%s", arch, listing)
	}
	return code
}

func goCommand(t *testing.T, arch string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return string(output)
}
