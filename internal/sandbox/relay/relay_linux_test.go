package relay

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestRelay(t *testing.T) { testRelay(t, runtime.GOARCH) }

// testRelay runs the program on this machine, behind the emulator if one is given.
func testRelay(t *testing.T, arch string, emulator ...string) {
	program, err := Program(arch)
	file := filepath.Join(t.TempDir(), "relay")
	if err != nil || os.WriteFile(file, program, 0o755) != nil {
		t.Fatal(err)
	}
	// Apptainer's Ping relies on this.
	withoutInput := append(emulator, file)
	if err := exec.Command(withoutInput[0], withoutInput[1:]...).Run(); err != nil {
		t.Errorf("at the end of its input: %v", err)
	}
	launched := make(chan *os.Process, 10)
	launch := func() (io.ReadWriteCloser, error) {
		args := append(emulator, file)
		cmd := exec.Command(args[0], args[1:]...)
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		launched <- cmd.Process
		go func() { _ = cmd.Wait() }()
		return struct {
			io.Reader
			io.WriteCloser
		}{out, in}, nil
	}
	testPackets(t, arch, launch, launched)
	l, err := Listen(arch, "127.0.0.1:0", launch)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	dial := func() *net.TCPConn {
		for range 6000 {
			if conn, err := net.Dial("tcp", l.Addr().String()); err == nil {
				t.Cleanup(func() { _ = conn.Close() })
				return conn.(*net.TCPConn)
			}
			time.Sleep(10 * time.Millisecond)
		}
		panic("the port stays closed")
	}
	echo := func(size int) {
		conn, sent := dial(), make([]byte, size)
		_, _ = rand.Read(sent)
		go func() {
			_, _ = conn.Write(sent)
			_ = conn.CloseWrite()
		}()
		if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("%d bytes came back as %d, or changed: %v", size, len(got), err)
		}
	}

	stuck := dial() // never reads, and must hold up no other
	go func() { _, _ = stuck.Write(make([]byte, 32<<20)) }()
	var clients sync.WaitGroup
	for i := range 20 {
		clients.Go(func() { echo(i * i * 10_001) })
	}
	clients.Wait()
	for range maxConnections + 10 { // ended connections free their places
		echo(1)
	}

	_ = (<-launched).Kill()
	<-launched
	echo(1000)
}

// testPackets echoes datagrams through the program, before and after it is killed.
func testPackets(t *testing.T, arch string, launch func() (io.ReadWriteCloser, error), launched chan *os.Process) {
	server, err := ListenPacket(arch, "127.0.0.1:0", launch)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	go func() {
		buffer := make([]byte, 100)
		for n, from, err := server.ReadFrom(buffer); err == nil; n, from, err = server.ReadFrom(buffer) {
			_, _ = server.WriteTo(bytes.ToUpper(buffer[:n]), from)
		}
	}()
	client, err := net.Dial("udp", server.LocalAddr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	echo := func(text, want string) {
		answer := make([]byte, 100)
		for range 6000 {
			_, _ = io.WriteString(client, text)
			_ = client.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
			if n, _ := client.Read(answer); string(answer[:n]) == want {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		t.Fatalf("%q was not answered", text)
	}
	echo("first", "FIRST")
	_ = (<-launched).Kill()
	<-launched
	echo("second", "SECOND")
}
