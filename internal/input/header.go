package input

import (
	"bytes"
	"io"

	keys "sluice/internal/record"
)

// WithoutHeader passes a mapper's output on to w, less its first line if that is the header. With a
// refusal, it fails with that instead of dropping the line.
func WithoutHeader(w keys.Writer, header []byte, refusal error) keys.Writer {
	return &headerFilter{Writer: w, header: header, refusal: refusal}
}

// A headerFilter holds the first line back for as long as that may be the header.
type headerFilter struct {
	keys.Writer
	header, held []byte
	refusal      error
	settled      bool
}

func (f *headerFilter) Write(p []byte) (int, error) {
	if f.settled {
		return f.Writer.Write(p)
	}
	f.held = append(f.held, p...)
	if len(f.held) < len(f.header)+len("\r\n") {
		return len(p), nil
	}
	return len(p), f.settle()
}

func (f *headerFilter) settle() error {
	f.settled = true
	rest, startsAlike := bytes.CutPrefix(f.held, f.header)
	line, rest, _ := bytes.Cut(rest, []byte{'\n'})
	if !startsAlike || len(line) > 0 && string(line) != "\r" {
		rest = f.held
	} else if f.refusal != nil {
		return f.refusal
	}
	_, err := f.Writer.Write(rest)
	return err
}

func (f *headerFilter) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{f}, r, make([]byte, 128<<10))
}

func (f *headerFilter) Close() error {
	if !f.settled {
		if err := f.settle(); err != nil {
			return err
		}
	}
	return f.Writer.Close()
}
