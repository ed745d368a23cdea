package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/coder/websocket"
)

// execProtocol is the first that can close a process's input. Each message starts with its channel's number.
const execProtocol = "v5.channel.k8s.io"

const (
	stdinChannel = iota
	stdoutChannel
	stderrChannel
	statusChannel
	resizeChannel
	closeChannel = 255
)

const (
	maxMessage = 1 << 20
	// pingInterval is below the minute after which many load balancers drop a quiet connection.
	pingInterval = 20 * time.Second
)

// A Stream is joined to a process in a pod.
type Stream struct {
	conn *websocket.Conn
	ctx  context.Context
	stop context.CancelFunc

	buffer, status []byte
}

// Exec starts a process. The arguments are part of a URL, which the cluster may log. ctx bounds only the start.
func (c *Client) Exec(ctx context.Context, pod, container string, terminal bool, args []string) (*Stream, error) {
	query := url.Values{
		"container": {container}, "command": args, "stdin": {"true"}, "stdout": {"true"},
		"stderr": {strconv.FormatBool(!terminal)}, "tty": {strconv.FormatBool(terminal)},
	}
	s := &Stream{buffer: make([]byte, 32<<10)}
	err := c.authorized(func(header http.Header) (err error) {
		options := &websocket.DialOptions{HTTPClient: c.http, HTTPHeader: header, Subprotocols: []string{execProtocol}}
		var reply *http.Response
		s.conn, reply, err = websocket.Dial(ctx, c.Server+c.Pods()+"/"+pod+"/exec?"+query.Encode(), options)
		if err != nil && reply != nil && reply.StatusCode != http.StatusSwitchingProtocols {
			return refusal(reply)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.conn.SetReadLimit(maxMessage)
	s.ctx, s.stop = context.WithCancel(context.Background())
	go s.keepAlive()
	return s, nil
}

// keepAlive sends empty input, because a ping would fail the stream whenever the process is slow to read.
func (s *Stream) keepAlive() {
	for ticks := time.Tick(pingInterval); ; {
		select {
		case <-ticks:
			_ = s.send(stdinChannel, nil) // the reader finds out too
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Stream) send(channel byte, data []byte) error {
	return s.conn.Write(s.ctx, websocket.MessageBinary, append([]byte{channel}, data...))
}

// Write feeds the process's input.
func (s *Stream) Write(data []byte) (int, error) {
	if err := s.send(stdinChannel, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// CloseInput ends the process's input.
func (s *Stream) CloseInput() error { return s.send(closeChannel, []byte{stdinChannel}) }

// Resize sets the size of the process's terminal.
func (s *Stream) Resize(rows, columns int) error {
	return s.send(resizeChannel, fmt.Appendf(nil, `{"Width":%d,"Height":%d}`, columns, rows))
}

// Next delivers one message of output. It fails when there are no more.
func (s *Stream) Next(stdout, stderr io.Writer) error {
	_, message, err := s.conn.Reader(s.ctx)
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(message, s.buffer[:1]); errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	to := io.Discard
	switch s.buffer[0] {
	case stdoutChannel:
		to = stdout
	case stderrChannel:
		to = stderr
	case statusChannel:
		more, err := io.ReadAll(message)
		s.status = append(s.status[:min(len(s.status), maxMessage)], more...)
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{to}, message, s.buffer)
	return err
}

// Code returns the process's exit code, once Next has failed. An error means that the stream broke instead.
func (s *Stream) Code() (int, error) {
	var status struct {
		Status, Message string
		Details         struct {
			Causes []struct{ Reason, Message string }
		}
	}
	if json.Unmarshal(s.status, &status) != nil {
		return 0, errors.New("the connection to the pod broke")
	}
	if status.Status == "Success" {
		return 0, nil
	}
	for _, cause := range status.Details.Causes {
		if cause.Reason == "ExitCode" {
			return strconv.Atoi(cause.Message)
		}
	}
	return 0, errors.New(status.Message)
}

// Close drops the connection, which ends the process's input and not the process.
func (s *Stream) Close() error {
	s.stop()
	return s.conn.CloseNow()
}
