package parquet

import (
	"encoding/binary"
	"io"
	"math/bits"
)

// slackBytes is the spare capacity after every buffer, which lets bit-packed values be loaded a whole word at a time.
const slackBytes = 32

// A bufferPool allocates and reuses the buffers of one reader, and tracks their total size. Reuse keeps the heap at
// the size of what is in use, whereas garbage would grow it to several times that.
type bufferPool struct {
	// allowance is how many bytes the pool may hold without asking. Beyond that it calls reserve, which may wait or
	// refuse.
	allowance int
	reserve   func(bytes int64) error
	// free holds the returned buffers by their capacity.
	free                    map[int][][]byte
	used, unused, permitted int
	// text and textEnds are scratch space for formatting a small dictionary.
	text     []byte
	textEnds []uint32
}

// charge counts size more bytes as used.
func (p *bufferPool) charge(size int) error {
	if p.used+size > max(p.allowance, p.permitted) {
		if err := p.reserve(int64(p.used + size)); err != nil {
			return err
		}
		p.permitted = p.used + size
	}
	p.used += size
	return nil
}

// get returns a buffer of n bytes, with arbitrary contents.
func (p *bufferPool) get(n int) ([]byte, error) {
	// Round up to one of four size classes per power of two, which wastes at most a fifth.
	step := 1 << (bits.Len(uint(n+slackBytes)) - 3)
	size := (n + slackBytes + step - 1) / step * step
	if err := p.charge(size); err != nil {
		return nil, err
	}
	if stack := p.free[size]; len(stack) > 0 {
		p.free[size], p.unused = stack[:len(stack)-1], p.unused-size
		return stack[len(stack)-1][:n], nil
	}
	if p.used+p.unused > p.allowance {
		p.free, p.unused = nil, 0
	}
	return make([]byte, n, size), nil
}

// put takes back a buffer from get, or nil, and clears the caller's variable.
func (p *bufferPool) put(buffer *[]byte) {
	size := cap(*buffer)
	if size == 0 {
		return
	}
	if p.free == nil {
		p.free = map[int][][]byte{}
	}
	p.free[size], p.used, p.unused = append(p.free[size], *buffer), p.used-size, p.unused+size
	*buffer = nil
}

// resize makes a buffer n bytes long, and does not keep its contents.
func (p *bufferPool) resize(buffer *[]byte, n int) (err error) {
	if n+slackBytes <= cap(*buffer) {
		*buffer = (*buffer)[:n]
		return nil
	}
	p.put(buffer)
	*buffer, err = p.get(n)
	return err
}

// windowBytes is how much of a streamed page is buffered.
const windowBytes = 128 << 10

// A window is a buffered reader of a known number of bytes, which are either all in memory or come from a stream. (It
// is unrelated to a decompressor's window.) A slice that it returns is valid until the next call, and is followed by
// slackBytes of capacity.
type window struct {
	// data is the unread part of buffer. unbuffered counts the bytes that follow it in stream.
	data, buffer []byte
	stream       io.Reader
	unbuffered   int
	pool         *bufferPool
}

// load empties the window, and returns space for all of its next n bytes, which the caller must fill.
func (w *window) load(pool *bufferPool, n int) ([]byte, error) {
	err := pool.resize(&w.buffer, n)
	w.pool, w.data, w.unbuffered = pool, w.buffer, 0
	return w.buffer, err
}

// open empties the window, and points it at n bytes of a stream.
func (w *window) open(pool *bufferPool, stream io.Reader, n int) {
	w.pool, w.data, w.stream, w.unbuffered = pool, nil, stream, n
}

func (w *window) release() {
	if w.pool != nil {
		w.pool.put(&w.buffer)
	}
	*w = window{}
}

func (w *window) remaining() int { return len(w.data) + w.unbuffered }

// take returns the next n bytes.
func (w *window) take(n int) ([]byte, error) {
	if uint(n) > uint(len(w.data)) {
		if err := w.fill(n); err != nil {
			return nil, err
		}
	}
	taken := w.data[:n]
	w.data = w.data[n:]
	return taken, nil
}

// fill buffers at least n bytes.
func (w *window) fill(n int) error {
	if n < 0 || n > w.remaining() {
		return errTruncated
	}
	size, old := min(max(n, windowBytes), w.remaining()), []byte(nil)
	if size+slackBytes > cap(w.buffer) {
		grown, err := w.pool.get(size)
		if err != nil {
			return err
		}
		old, w.buffer = w.buffer, grown
	}
	w.buffer = w.buffer[:size]
	kept := copy(w.buffer, w.data)
	w.pool.put(&old)
	w.data, w.unbuffered = w.buffer, w.unbuffered-(size-kept)
	_, err := io.ReadFull(w.stream, w.buffer[kept:])
	return err
}

// ReadByte implements io.ByteReader.
func (w *window) ReadByte() (byte, error) {
	b, err := w.take(1)
	if err != nil {
		return 0, err
	}
	return b[0], nil
}

// length reads a four-byte length.
func (w *window) length() (int, error) {
	b, err := w.take(4)
	if err != nil {
		return 0, err
	}
	return int(binary.LittleEndian.Uint32(b)), nil
}
