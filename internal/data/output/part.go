package output

import (
	"bufio"
	"cmp"
	"io"
	"io/fs"
	"os"

	"sluice/internal/data/codec"
	"sluice/internal/storage"
)

// partBufferBytes gathers small writes. Larger ones go to the file without a copy.
const partBufferBytes = 64 << 10

// A partWriter compresses, buffers, measures and stores one part. Its first error sticks.
type partWriter struct {
	attempt      *Attempt
	name, staged string

	// file is nil until the part is created, which OmitEmpty puts off to the first byte.
	file       storage.Writer
	stored     tally
	copy       localCopy
	buffer     *bufio.Writer
	compressor io.WriteCloser
	// whole is set once the part is closed and stored, when it keeps only its name and measures.
	closed, whole bool
	err           error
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
	if a.sink.Codec != "" {
		p.compressor, err = codec.NewWriter(p.buffer, a.sink.Codec)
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

// writePlain empties the buffer before a large write, which would else be copied to top it up.
func (p *partWriter) writePlain(data []byte) (int, error) {
	if len(data) > partBufferBytes {
		if err := p.buffer.Flush(); err != nil {
			return 0, err
		}
	}
	return p.buffer.Write(data)
}

// Close syncs the part. Another Close gives the same answer.
func (p *partWriter) Close() error {
	wasOpen := !p.closed && p.file != nil
	if p.closed = true; !wasOpen {
		return p.err
	}
	if p.err == nil && p.compressor != nil {
		p.err = p.compressor.Close()
	}
	// The buffer's error comes first: it is the disk's own, which a compressor may have reworded.
	if p.err = cmp.Or(p.buffer.Flush(), p.err); p.err == nil {
		p.err = p.file.Close()
	}
	if p.err != nil {
		p.discard()
	}
	p.copy.close()
	p.file, p.buffer, p.compressor, p.whole = nil, nil, nil, p.err == nil
	return p.err
}

func (p *partWriter) discard() {
	p.copy.close()
	if p.file != nil {
		p.file.Discard()
	}
	p.file, p.closed, p.err = nil, true, cmp.Or(p.err, fs.ErrClosed)
}

// A localCopy never fails its part. It is deleted at its first error, so that it holds no room on a full disk.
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
		_ = c.file.Close() // Whoever reads the copy checks it.
		c.file = nil
	}
}
