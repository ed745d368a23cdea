package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
)

// Linux's results for EINTR and EAGAIN, and its poll events. The host's own may differ.
const (
	errInterrupted = -4
	errAgain       = -11
	pollIn         = 1
	pollOut        = 4
)

var errEnded = errors.New("the relay ended")

// A process is the running program, which makes one call at a time. Only ppoll
// blocks, and it also watches the program's input, so the next request ends it.
type process struct {
	calls
	stream io.ReadWriteCloser
	ended  chan struct{}
	end    func()

	sending sync.Mutex
	// lastReply is closed once the reply to the latest request has been read.
	lastReply chan struct{}
	// waiters is guarded by sending.
	waiters []*waiter
	changed chan struct{}
}

// A waiter is a goroutine that waits for events on a descriptor inside.
type waiter struct {
	fd, events int
	ready      chan struct{}
}

func newProcess(c calls, stream io.ReadWriteCloser) *process {
	p := &process{calls: c, stream: stream, ended: make(chan struct{}), lastReply: make(chan struct{}), changed: make(chan struct{}, 1)}
	p.end = sync.OnceFunc(func() { close(p.ended); _ = stream.Close() })
	close(p.lastReply)
	go p.poll()
	return p
}

// call makes a system call with in at dataAddress, and then fills out from there.
// The result is negative if the call failed or the process has ended.
func (p *process) call(in, out []byte, number int, args ...int) int {
	p.sending.Lock()
	return p.callAndUnlock(in, out, number, args...)
}

// callAndUnlock is call for a caller that holds p.sending. That is released once the request has been sent.
func (p *process) callAndUnlock(in, out []byte, number int, args ...int) int {
	words := [8]int{0: number, 6: len(in), 7: 8 + len(out)}
	copy(words[1:6], args)
	request := make([]byte, 0, 64+len(in))
	for _, word := range words {
		request = binary.LittleEndian.AppendUint64(request, uint64(word))
	}
	turn := p.lastReply
	done := make(chan struct{})
	defer close(done)
	p.lastReply = done
	_, sendErr := p.stream.Write(append(request, in...))
	p.sending.Unlock()
	if sendErr != nil {
		p.end()
	}
	<-turn
	var result [8]byte
	_, err := io.ReadFull(p.stream, result[:])
	if err == nil {
		_, err = io.ReadFull(p.stream, out)
	}
	if err != nil {
		p.end()
		return -1
	}
	return int(int64(binary.LittleEndian.Uint64(result[:])))
}

// whenReady makes a non-blocking call and returns its result. If the call would block, it waits for the events on fd and tries again.
func (p *process) whenReady(fd, events int, try func() int) int {
	for {
		if result := try(); result != errAgain && result != errInterrupted {
			return result
		}
		w := &waiter{fd, events, make(chan struct{})}
		p.sending.Lock()
		p.waiters = append(p.waiters, w)
		select {
		case p.changed <- struct{}{}:
		default:
		}
		p.callAndUnlock(nil, nil, p.getpid) // ends a poll that lacks w
		select {
		case <-w.ready:
		case <-p.ended:
			return -1
		}
	}
}

// poll runs ppoll inside on behalf of all waiters, and wakes those whose events have come, until the process ends.
func (p *process) poll() {
	for {
		p.sending.Lock()
		waiters := slices.Clone(p.waiters)
		if len(waiters) == 0 {
			p.sending.Unlock()
			select {
			case <-p.changed:
				continue
			case <-p.ended:
				return
			}
		}
		var list []byte
		for _, w := range append(waiters, &waiter{fd: 0, events: pollIn}) {
			list = binary.LittleEndian.AppendUint64(list, uint64(uint32(w.fd))|uint64(w.events)<<32)
		}
		if result := p.callAndUnlock(list, list, p.ppoll, dataAddress, len(list)/8); result < 0 && result != errInterrupted {
			p.end()
			return
		}
		p.sending.Lock()
		for i, w := range waiters {
			if binary.LittleEndian.Uint16(list[8*i+6:]) != 0 {
				close(w.ready)
				p.waiters = slices.DeleteFunc(p.waiters, func(other *waiter) bool { return other == w })
			}
		}
		p.sending.Unlock()
	}
}
