package spill

import (
	"context"
	"encoding/binary"
	"io"
)

// expandBytes is half of a command's pipe, so that the command reads while the next half is made.
const expandBytes = 128 << 10

// An expander turns groups back into a stream of records. The first error sticks.
type expander struct {
	ctx      context.Context
	dst      io.Writer
	onFlush  func()
	hideKeys bool
	buf      []byte
	err      error

	records, keys int64
}

func newExpander(ctx context.Context, dst io.Writer, hideKeys bool) *expander {
	return &expander{ctx: ctx, dst: dst, hideKeys: hideKeys, buf: make([]byte, 0, expandBytes)}
}

// Write expands whole blocks, as a runWriter writes them.
func (e *expander) Write(blocks []byte) (int, error) {
	var g group
	for at := 0; at < len(blocks) && e.err == nil; {
		end := at + blockHeaderBytes + int(binary.LittleEndian.Uint32(blocks[at:]))
		for at += blockHeaderBytes; at < end; {
			at = g.decode(blocks, at)
			e.expand(&g)
		}
	}
	return len(blocks), e.err
}

// expandTree expands every group of t, and counts the different keys.
func (e *expander) expandTree(t *loserTree) error {
	for !t.done() && e.err == nil {
		if !t.repeatsKey() {
			e.keys++
		}
		e.expand(t.first())
		if err := t.advance(); err != nil {
			return err
		}
	}
	return e.err
}

func (e *expander) expand(g *group) {
	key, body := g.key(), g.data[g.keyLen:]
	if e.hideKeys {
		key = nil
	}
	if g.bare {
		e.put(g.data[g.keyLen-len(key):])
		e.records++
		return
	}
	var value []byte
	for at := 0; at < len(body); {
		var token int
		if token, at = uvarint(body, at); token&1 != 0 {
			e.repeat(key, value, token>>1)
			continue
		}
		value = body[at : at+token>>1]
		at += len(value)
		e.putRecord(key, value)
	}
}

func (e *expander) putRecord(key, value []byte) {
	e.records++
	if len(key)+len(value) <= cap(e.buf)-len(e.buf) {
		e.buf = append(append(e.buf, key...), value...)
		return
	}
	e.put(key)
	e.put(value)
}

// repeat writes a record count more times, doubling the copies that it has made.
func (e *expander) repeat(key, value []byte, count int) {
	size := len(key) + len(value)
	for count > 0 && e.err == nil {
		start := len(e.buf)
		copies := min(count, (cap(e.buf)-start)/max(size, 1))
		e.putRecord(key, value)
		if copies <= 1 {
			count--
			continue
		}
		for end := start + copies*size; len(e.buf) < end; {
			e.buf = append(e.buf, e.buf[start:start+min(len(e.buf)-start, end-len(e.buf))]...)
		}
		e.records += int64(copies - 1)
		count -= copies
	}
}

func (e *expander) put(data []byte) {
	for len(data) > cap(e.buf)-len(e.buf) {
		room := cap(e.buf) - len(e.buf)
		e.buf, data = append(e.buf, data[:room]...), data[room:]
		e.flush()
	}
	e.buf = append(e.buf, data...)
}

func (e *expander) flush() {
	if e.onFlush != nil {
		e.onFlush()
	}
	if e.err == nil {
		e.err = context.Cause(e.ctx)
	}
	if e.err == nil && len(e.buf) > 0 {
		_, e.err = e.dst.Write(e.buf)
	}
	e.buf = e.buf[:0]
}

func (e *expander) finish() error {
	e.flush()
	return e.err
}
