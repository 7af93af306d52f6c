package https

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/remote"
)

// Open streams the range. If the server has no ranges, a read from the middle uses a temporary copy.
func (s *Store) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	t, err := targetOf(ctx, file)
	if err != nil {
		return nil, err
	}
	pinned, err := parsePin(file.Pin)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: file.Location, Err: errors.New("the file's pin is in an unknown format")}
	}
	d := download{ctx: ctx, store: s, target: t, pin: pinned, size: file.Size}
	end = min(end, file.Size)
	if start > 0 && start < end && !pinned.Ranges {
		return s.copies.open(d, start, end)
	}
	return d.open(min(start, end), end)
}

// A download reads one pinned file.
type download struct {
	ctx   context.Context
	store *Store
	target
	pin  pin
	size int64
}

func (d download) open(start, end int64) (io.ReadCloser, error) {
	r := &remote.Reader{Location: d.location, Offset: start, End: end}
	r.Retry = func(call func() (int, error)) (int, error) {
		return withRetries(d.ctx, &d.store.client, d.target, call)
	}
	r.Open = func(offset int64) (io.ReadCloser, error) { return d.request(offset, end) }
	body, err := r.Start(d.ctx)
	if err != nil || d.pin.Hash == "" || start > 0 || end < d.size {
		return body, err
	}
	return &hashChecker{ReadCloser: body, download: d, content: newDigest()}, nil
}

// request returns a body that starts at the given offset of the pinned version.
func (d download) request(offset, end int64) (io.ReadCloser, error) {
	if offset == end { // Only check the version.
		offset, end = 0, 1
	}
	byteRange := ""
	if d.pin.Ranges && d.size > 0 {
		byteRange = fmt.Sprintf("bytes=%d-%d", offset, end-1)
	}
	response, err := d.store.client.get(d.ctx, d.target, byteRange)
	if errors.Is(err, errBadRange) {
		return nil, storage.Changed(d.location, "truncated")
	}
	if err != nil {
		return nil, storage.ChangedIfMissing(d.location, err)
	}
	first, size := extentOf(response)
	isDecoded := d.pin.Hash != "" && encodingOf(response) != ""
	switch {
	case !d.pin.matches(response), size >= 0 && size != d.size && !isDecoded:
		err = storage.Changed(d.location, "replaced")
	case first < 0 || first > offset:
		err = fault.New(fault.Final, "%s: the server sent another range than the one that was asked for", d.location)
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	body := response.Body
	if d.pin.Hash != "" {
		body, err = d.store.decode(d.ctx, d.target, response)
		if err != nil {
			return nil, err
		}
		// If a body has neither a length nor chunks, a broken connection looks like a normal end.
		body = &sizeChecker{ReadCloser: body, location: d.location, left: d.size, endIsCertain: size >= 0 || len(response.TransferEncoding) > 0}
	}
	if d.size == 0 { // The caller will not read an empty file, so check here that the file is still empty.
		if _, err := body.Read(make([]byte, 1)); errors.Is(err, storage.ErrChanged) {
			return nil, errors.Join(err, body.Close())
		}
	}
	if _, err := io.CopyN(io.Discard, body, offset-first); err != nil { // The server ignored the range.
		_ = body.Close()
		if errors.Is(err, storage.ErrChanged) {
			return nil, err
		}
		return nil, d.store.client.networkError(d.ctx, d.target, err)
	}
	return body, nil
}

// isStoredEncoding reports whether a Content-Encoding only repeats what the file's name says, as some servers
// declare for any *.gz. Such a file is read as it is sent, and is then unpacked like any other.
func isStoredEncoding(t target, encoding string) bool {
	suffix := strings.ToLower(path.Ext(t.location))
	return encoding == "gzip" && (suffix == ".gz" || suffix == ".tgz") || encoding == "zstd" && suffix == ".zst"
}

// decode returns a response's body with any other Content-Encoding undone. On an error it closes the body.
func (s *Store) decode(ctx context.Context, t target, response *http.Response) (io.ReadCloser, error) {
	var decoder io.ReadCloser
	var err error
	switch encoding := encodingOf(response); {
	case encoding == "" || isStoredEncoding(t, encoding):
		return response.Body, nil
	case encoding == "gzip":
		decoder, err = gzip.NewReader(response.Body)
	case encoding == "zstd":
		const maxWindow = 8 << 20 // RFC 9659's limit for HTTP.
		var stream *zstd.Decoder
		stream, err = zstd.NewReader(response.Body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err == nil {
			decoder = stream.IOReadCloser()
		}
	default:
		err = fault.New(fault.Final, "the server insists on Content-Encoding %q, and Sluice reads only gzip and zstd", encoding)
	}
	if errors.Is(err, gzip.ErrHeader) {
		err = fault.New(fault.Final, "the server declares Content-Encoding gzip, but sends something else")
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, s.client.networkError(ctx, t, err)
	}
	return readCloser{decoder, func() error { return errors.Join(response.Body.Close(), decoder.Close()) }}, nil
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// A sizeChecker reads a response that has no Content-Length, and fails if its size differs from the file's pinned size.
// Extra bytes do not prove that the file was appended to: the pinned size came from an earlier download, which may have
// been cut short without an error.
type sizeChecker struct {
	io.ReadCloser
	location     string
	left         int64
	endIsCertain bool
}

func (c *sizeChecker) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.left -= int64(n)
	if c.left == 0 && err == nil {
		extra, _ := io.CopyN(io.Discard, c.ReadCloser, 1)
		c.left -= extra
	}
	if c.left < 0 || c.left > 0 && c.endIsCertain && err == io.EOF {
		return 0, storage.Changed(c.location, "replaced")
	}
	return n, err
}

// A hashChecker reads a whole file, and fails at its last byte unless it has the pinned hash.
type hashChecker struct {
	io.ReadCloser
	download
	content digest
	read    int64
}

func (c *hashChecker) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	_, _ = c.content.Write(p[:n])
	c.read += int64(n)
	if c.read == c.size && c.content.sum() != c.pin.Hash {
		return 0, storage.Changed(c.location, "replaced")
	}
	return n, err
}
