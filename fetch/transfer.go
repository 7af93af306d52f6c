package fetch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"time"
)

const (
	// maxReconnects limits consecutive reconnections without progress. Backing off is left to the caller.
	maxReconnects = 2
	copyBytes     = 256 << 10
)

var (
	errNotHeld  = errors.New("the executor no longer holds it")
	errChecksum = errors.New("its checksum is wrong")
	errStalled  = errors.New("the executor stopped sending")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A transfer fetches the segments of one request, over as many connections as that takes.
type transfer struct {
	ctx     context.Context
	client  *Client
	address string
	// remaining is the request for what has not arrived yet. segment describes its first output, once the
	// header has been read.
	remaining  request
	segment    *Segment
	reconnects int
	buf        []byte

	// body is nil between connections. watchdog cancels the connection if it fires.
	body     io.ReadCloser
	conn     context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
}

// next delivers the first remaining segment.
func (t *transfer) next(receive func(Segment, func(io.Writer) error) error) error {
	if err := t.withReconnect(t.readHeader); err != nil {
		return err
	}
	if err := receive(*t.segment, t.fill); err != nil {
		return err
	}
	t.remaining.Outputs, t.remaining.Skip, t.segment, t.reconnects = t.remaining.Outputs[1:], 0, nil, 0
	return nil
}

func (t *transfer) fill(w io.Writer) error {
	if size := min(copyBytes, t.segment.Size); int64(len(t.buf)) < size {
		t.buf = make([]byte, size)
	}
	var checksum uint32
	for t.remaining.Skip < t.segment.Size {
		var chunk []byte
		err := t.withReconnect(func() (err error) {
			chunk, err = t.readSome()
			return err
		})
		if err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		checksum = crc32.Update(checksum, castagnoli, chunk)
		t.remaining.Skip, t.reconnects = t.remaining.Skip+int64(len(chunk)), 0
	}
	if checksum != t.segment.Checksum {
		return t.fetchError(errChecksum)
	}
	return nil
}

// withReconnect retries a step on a new connection if the connection breaks.
func (t *transfer) withReconnect(step func() error) error {
	for {
		err := step()
		if err == nil {
			return nil
		}
		if t.conn != nil && errors.Is(context.Cause(t.conn), errStalled) {
			return t.fetchError(errStalled)
		}
		t.disconnect()
		t.reconnects++
		if t.reconnects > maxReconnects || errors.Is(err, errNotHeld) {
			return t.fetchError(err)
		}
	}
}

func (t *transfer) fetchError(err error) error {
	return &Error{Output: t.remaining.Outputs[0], Gone: errors.Is(err, errNotHeld) || errors.Is(err, errChecksum), Err: err}
}

func (t *transfer) readHeader() error {
	if t.body == nil {
		if err := t.connect(); err != nil {
			return err
		}
	}
	var header [headerBytes]byte
	if _, err := t.read(header[:], headerBytes); err != nil {
		return err
	}
	segment, held := decodeHeader(header[:])
	if !held || segment.Size < 0 || t.segment != nil && segment != *t.segment {
		return errNotHeld
	}
	t.segment = &segment
	return nil
}

// readSome returns at least one more byte of the current segment.
func (t *transfer) readSome() ([]byte, error) {
	if t.body == nil {
		if err := t.readHeader(); err != nil {
			return nil, err
		}
	}
	n, err := t.read(t.buf[:min(int64(len(t.buf)), t.segment.Size-t.remaining.Skip)], 1)
	return t.buf[:n], err
}

func (t *transfer) read(p []byte, atLeast int) (int, error) {
	t.watchdog.Reset(t.client.stall)
	defer t.watchdog.Stop()
	return io.ReadAtLeast(t.body, p, atLeast)
}

func (t *transfer) connect() error {
	asked, err := json.Marshal(t.remaining)
	if err != nil {
		return err
	}
	conn, cancel := context.WithCancelCause(t.ctx)
	t.conn, t.cancel, t.watchdog = conn, cancel, time.AfterFunc(t.client.stall, func() { cancel(errStalled) })
	defer t.watchdog.Stop()
	post, err := http.NewRequestWithContext(conn, http.MethodPost, t.address+segmentsPath, bytes.NewReader(asked))
	if err != nil {
		return err
	}
	post.Header.Set("Authorization", bearer(t.client.token))
	response, err := t.client.http.Do(post)
	if err != nil {
		return err
	}
	t.body = decompressed(response)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", t.address, response.Status)
	}
	return nil
}

func (t *transfer) disconnect() {
	if t.body != nil {
		_ = t.body.Close() // Ignore the error: the data's checksums have already been verified.
	}
	if t.cancel != nil {
		t.cancel(nil)
	}
	t.body, t.conn, t.cancel = nil, nil, nil
}
