// Package warc reads web archives (ISO 28500), the format of Common Crawl and the Internet Archive.
//
// A Reader steps through the records of an uncompressed stream, and Record.AppendJSON turns one into a line. PlainStarts and
// GzipStarts find the offsets at which a file can be split.
//
// A record is a version line, header fields, an empty line, a block of Content-Length bytes, and two line ends:
//
//	WARC/1.0
//	WARC-Type: response
//	Content-Length: 23
//
//	HTTP/1.1 200 OK ...
package warc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxHeaderBytes limits a record's header.
	MaxHeaderBytes = 1 << 20
	// MaxBlockBytes limits a record's block, and an HTTP body after decompression. Its JSON then usually fits in a line.
	MaxBlockBytes = 32 << 20

	versionPrefix = "WARC/"
	bufferBytes   = 64 << 10
)

// A DamageError describes data that is not WARC, or that exceeds a limit. It is phrased to follow a file's name.
type DamageError string

func (e DamageError) Error() string { return string(e) }

const errCutShort DamageError = "is cut short"

// A Field is one line of a header.
type Field struct{ Name, Value string }

// A Header is a list of fields, whose names ignore letter case.
type Header []Field

// Get returns the value of the first field with that name, or "".
func (h Header) Get(name string) string {
	if i := slices.IndexFunc(h, func(f Field) bool { return strings.EqualFold(f.Name, name) }); i >= 0 {
		return h[i].Value
	}
	return ""
}

// addLine adds a field, or continues the last one. It returns false for a line that is neither.
func (h *Header) addLine(line []byte) bool {
	if (line[0] == ' ' || line[0] == '\t') && len(*h) > 0 {
		last := &(*h)[len(*h)-1]
		if len(last.Value) < bufferBytes { // The limit keeps thousands of continuation lines from taking quadratic time.
			last.Value += " " + string(bytes.TrimSpace(line))
		}
		return true
	}
	name, value, found := bytes.Cut(line, []byte(":"))
	if found {
		*h = append(*h, Field{string(bytes.TrimSpace(name)), string(bytes.TrimSpace(value))})
	}
	return found
}

// A Record is valid until the next call to its Reader.
type Record struct {
	Header Header
	// Block is the record's content, or as much of its start as was asked for.
	Block []byte
}

// A Reader reads records from an uncompressed stream.
type Reader struct {
	in *bufio.Reader
	// offset counts the bytes consumed, and start is the offset of the latest record.
	offset, start int64
	record        Record
	line          []byte
}

// NewReader returns a Reader of a stream that starts with a record.
func NewReader(stream io.Reader) *Reader {
	return &Reader{in: bufio.NewReaderSize(stream, bufferBytes)}
}

// Next reads a record, or returns io.EOF. If whole is false it keeps only enough of the block for an HTTP header, and
// the block may have any size. After an error, the record holds as much of the header as was read.
func (r *Reader) Next(whole bool) (*Record, error) {
	length, err := r.readHeader()
	if err != nil {
		return &r.record, err
	}
	kept := length
	if !whole {
		kept = min(length, MaxHeaderBytes)
	} else if length > MaxBlockBytes {
		return &r.record, DamageError(fmt.Sprintf("has a block of %d bytes, above the limit of %d MiB,", length, MaxBlockBytes>>20))
	}
	r.record.Block = slices.Grow(r.record.Block[:0], int(kept))[:kept]
	if _, err = io.ReadFull(r.in, r.record.Block); err == nil {
		_, err = r.in.Discard(int(length - kept))
	}
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // A wrapped EOF comes from the store or the codec, and is returned as it is.
		return &r.record, errCutShort
	}
	r.offset += length
	if err == nil {
		err = r.checkBlockEnd()
	}
	return &r.record, err
}

func (r *Reader) checkBlockEnd() error {
	next, err := r.in.Peek(1)
	switch {
	case err == io.EOF:
		return nil
	case err == nil && next[0] != '\r' && next[0] != '\n':
		return DamageError("has a Content-Length that does not match the block")
	}
	return err
}

// readHeader skips empty lines, reads a header, and returns the length of the block after it.
func (r *Reader) readHeader() (length int64, err error) {
	r.record.Header = r.record.Header[:0]
	var line []byte
	for len(line) == 0 {
		r.start = r.offset
		if line, err = r.readLine(); err != nil {
			return 0, err
		}
	}
	if !bytes.HasPrefix(line, []byte(versionPrefix)) {
		return 0, DamageError(fmt.Sprintf("has %.40q where a line such as WARC/1.0 should be", line))
	}
	for {
		switch line, err = r.readLine(); {
		case err == io.EOF: //nolint:errorlint // A wrapped io.EOF is a failure, such as a lost connection.
			return 0, errCutShort
		case err != nil:
			return 0, err
		case len(line) == 0:
			written := r.record.Header.Get("Content-Length")
			if length, err = strconv.ParseInt(written, 10, 64); err != nil || length < 0 {
				return 0, DamageError(fmt.Sprintf("has the Content-Length %.40q, which is not a number of bytes,", written))
			}
			return length, nil
		case !r.record.Header.addLine(line):
			return 0, DamageError(fmt.Sprintf("has the header line %.40q, which lacks a colon,", line))
		}
	}
}

// readLine returns a line without its LF or CRLF, or io.EOF if no bytes are left.
func (r *Reader) readLine() ([]byte, error) {
	r.line = r.line[:0]
	for {
		part, err := r.in.ReadSlice('\n')
		r.line, r.offset = append(r.line, part...), r.offset+int64(len(part))
		switch {
		case r.offset-r.start > MaxHeaderBytes:
			return nil, DamageError(fmt.Sprintf("has a header above the limit of %d MiB", MaxHeaderBytes>>20))
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil || err == io.EOF && len(r.line) > 0:
			return bytes.TrimRight(r.line, "\r\n"), nil
		default:
			return nil, err
		}
	}
}
