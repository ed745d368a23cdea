package pid1

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connected(t *testing.T) (a, b *Conn) {
	t.Helper()
	a, fd, err := Pair()
	must(t, err)
	b = newConn(fd)
	t.Cleanup(a.Close)
	t.Cleanup(b.Close)
	return a, b
}

func TestAMessageArrivesWholeWithItsFiles(t *testing.T) {
	a, b := connected(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	// It is larger than the socket's buffer, and not UTF-8.
	sent := Command{Args: []string{strings.Repeat("\xff\x00", 1<<20), ""}}
	sendErr := make(chan error, 1)
	go func() {
		sendErr <- errors.Join(a.Send(sent, int(writer.Fd())), a.Send(Reply{Code: 7}), writer.Close())
		a.CloseWrite()
	}()

	var got Command
	fds, err := b.Receive(&got)
	if err != nil || len(fds) != 1 || !slices.Equal(got.Args, sent.Args) {
		t.Fatalf("got %d arguments, the descriptors %v and %v", len(got.Args), fds, err)
	}
	_, err = unix.Write(fds[0], []byte("through the copy"))
	must(t, err)
	CloseAll(fds...)

	var next Reply
	if fds, err := b.Receive(&next); err != nil || len(fds) > 0 || next.Code != 7 {
		t.Errorf("the next message is %+v, with %v and %v", next, fds, err)
	}
	if _, err := b.Receive(&next); !errors.Is(err, io.EOF) {
		t.Errorf("after CloseWrite: got %v", err)
	}
	must(t, <-sendErr)
	if text, _ := io.ReadAll(reader); string(text) != "through the copy" {
		t.Errorf("the pipe gave %q", text)
	}
}

func TestAMessageThatLostFilesIsAnError(t *testing.T) {
	a, b := connected(t)
	must(t, a.Send(Reply{}, slices.Repeat([]int{unix.Stderr}, 4*maxFiles)...))
	if fds, err := b.Receive(new(Reply)); !errors.Is(err, unix.EMFILE) || fds != nil {
		t.Errorf("got %v, %v", fds, err)
	}
}
