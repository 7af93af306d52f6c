package spill

import (
	"context"
	"encoding/binary"
	"io"
)

// outputBytes is half a command's pipe buffer, so that the command reads one half while the next is decoded.
const outputBytes = 128 << 10

// A groupDecoder turns groups back into a stream of records. After an error it writes nothing more.
type groupDecoder struct {
	ctx      context.Context
	dst      io.Writer
	onFlush  func()
	hideKeys bool
	buf      []byte
	err      error

	records, keys int64
}

func newGroupDecoder(ctx context.Context, dst io.Writer, hideKeys bool) *groupDecoder {
	return &groupDecoder{ctx: ctx, dst: dst, hideKeys: hideKeys, buf: make([]byte, 0, outputBytes)}
}

// Write decodes whole blocks, as a runWriter writes them.
func (d *groupDecoder) Write(blocks []byte) (int, error) {
	var g group
	for at := 0; at < len(blocks) && d.err == nil; {
		end := at + blockHeaderBytes + int(binary.LittleEndian.Uint32(blocks[at:]))
		for at += blockHeaderBytes; at < end; {
			at = g.decode(blocks, at)
			g.data, at = blocks[at:at+int(g.size)], at+int(g.size)
			d.decode(&g)
		}
	}
	return len(blocks), d.err
}

// decodeTree decodes every group of t, and counts the distinct keys.
func (d *groupDecoder) decodeTree(t *loserTree) error {
	return t.each(func(groups []group) error {
		for i := range groups {
			if !groups[i].repeatsKey {
				d.keys++
			}
			d.decode(&groups[i])
		}
		return d.err
	})
}

func (d *groupDecoder) decode(g *group) {
	shown, keyLen := g.data, int(g.keyLen)
	if d.hideKeys {
		shown, keyLen = shown[keyLen:], 0
	}
	if g.bare {
		d.put(shown)
		d.records++
		return
	}
	key, body := shown[:keyLen], shown[keyLen:]
	var value []byte
	for at := 0; at < len(body); {
		token, next := uvarint(body, at)
		at = next
		if token&1 != 0 {
			d.repeat(key, value, token>>1)
			continue
		}
		value = body[at : at+token>>1]
		at += len(value)
		d.records++
		if free := d.buf[len(d.buf):cap(d.buf)]; len(key)+len(value) <= len(free) {
			copyOver(free, key)
			copyOver(free[len(key):], value)
			d.buf = d.buf[:len(d.buf)+len(key)+len(value)]
		} else {
			d.put(key)
			d.put(value)
		}
	}
}

// repeat writes count more copies of a record, doubling the amount copied at each step.
func (d *groupDecoder) repeat(key, value []byte, count int) {
	size := len(key) + len(value)
	for count > 0 && d.err == nil {
		start := len(d.buf)
		copies := min(count, (cap(d.buf)-start)/max(size, 1))
		d.put(key)
		d.put(value)
		d.records++
		if copies <= 1 {
			count--
			continue
		}
		for end := start + copies*size; len(d.buf) < end; {
			d.buf = append(d.buf, d.buf[start:start+min(len(d.buf)-start, end-len(d.buf))]...)
		}
		d.records += int64(copies - 1)
		count -= copies
	}
}

func (d *groupDecoder) put(data []byte) {
	for len(data) > cap(d.buf)-len(d.buf) {
		room := cap(d.buf) - len(d.buf)
		d.buf, data = append(d.buf, data[:room]...), data[room:]
		d.flush()
	}
	copyOver(d.buf[len(d.buf):cap(d.buf)], data)
	d.buf = d.buf[:len(d.buf)+len(data)]
}

func (d *groupDecoder) flush() {
	if d.onFlush != nil {
		d.onFlush()
	}
	if d.err == nil {
		d.err = context.Cause(d.ctx)
	}
	if d.err == nil && len(d.buf) > 0 {
		_, d.err = d.dst.Write(d.buf)
	}
	d.buf = d.buf[:0]
}

func (d *groupDecoder) finish() error {
	d.flush()
	return d.err
}
