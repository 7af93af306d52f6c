package output

import (
	"bufio"
	"cmp"
	"io"
	"io/fs"
	"os"

	"sluice/internal/data/codec"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// partBufferBytes is the buffer for small writes. Larger writes bypass it.
const partBufferBytes = 64 << 10

// A partWriter compresses, buffers, checksums and stores one part. After an error, every call fails.
type partWriter struct {
	attempt      *Attempt
	name, staged string
	kind         plan.PartKind

	// file is nil until the part is created, which OmitEmpty delays until the first byte.
	file       storage.Writer
	stored     digest
	copy       localCopy
	buffer     *bufio.Writer
	compressor io.WriteCloser
	// complete is set once the part is closed and stored. Its buffers are then released.
	closed, complete bool
	err              error
}

func (p *partWriter) create() (err error) {
	a := p.attempt
	if p.file, err = a.createFile(p); err != nil {
		return err
	}
	if a.copies != "" {
		p.copy.file, _ = os.OpenFile(a.copyPath(p.staged), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	p.buffer = bufio.NewWriterSize(io.MultiWriter(p.file, &p.stored, &p.copy), partBufferBytes)
	if a.sink.FileCodec() != "" {
		p.compressor, err = codec.NewWriter(p.buffer, a.sink.FileCodec())
	}
	return err
}

func (p *partWriter) Write(data []byte) (n int, err error) {
	if p.closed {
		return 0, fs.ErrClosed
	}
	if p.err == nil && p.file == nil && len(data) > 0 {
		p.err = p.create()
	}
	switch {
	case p.err != nil, len(data) == 0:
	case p.compressor != nil:
		n, p.err = p.compressor.Write(data)
	default:
		n, p.err = p.writePlain(data)
	}
	return n, p.err
}

// writePlain flushes the buffer before a large write, because bufio would copy the data to fill it first.
func (p *partWriter) writePlain(data []byte) (int, error) {
	if len(data) > partBufferBytes {
		if err := p.buffer.Flush(); err != nil {
			return 0, err
		}
	}
	return p.buffer.Write(data)
}

// Close makes the part durable. Calling it again returns the same result.
func (p *partWriter) Close() error {
	wasOpen := !p.closed && p.file != nil
	p.closed = true
	if !wasOpen {
		return p.err
	}
	if p.err == nil && p.compressor != nil {
		p.err = p.compressor.Close()
	}
	// Prefer the buffer's error: it is the disk's own, which a compressor may have wrapped or replaced.
	p.err = cmp.Or(p.buffer.Flush(), p.err)
	if p.err == nil {
		p.err = p.file.Close()
	}
	if p.err != nil {
		p.discard()
	}
	p.copy.close()
	p.file, p.buffer, p.compressor, p.complete = nil, nil, nil, p.err == nil
	return p.err
}

func (p *partWriter) discard() {
	p.copy.close()
	if p.file != nil {
		p.file.Discard()
	}
	p.file, p.closed, p.err = nil, true, cmp.Or(p.err, fs.ErrClosed)
}

// A localCopy is a best-effort copy of a part, whose errors never fail the part. It is deleted at its first
// error, to free the space on a full disk.
type localCopy struct{ file *os.File }

func (c *localCopy) Write(data []byte) (int, error) {
	if c.file == nil {
		return len(data), nil
	}
	if _, err := c.file.Write(data); err != nil {
		_ = os.Remove(c.file.Name())
		c.close()
	}
	return len(data), nil
}

func (c *localCopy) close() {
	if c.file != nil {
		_ = c.file.Close() // Whoever reads the copy verifies its checksum.
		c.file = nil
	}
}
