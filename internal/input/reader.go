package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"sluice/internal/codec"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// A reader scans one stretch of a file after another, reusing its memory.
type reader struct {
	scanner
	format plan.Format
	// named is the charset of a file without a mark.
	named        charset
	decompressor codec.Reader

	file   plan.File
	stored storedReader
	// marked is set if the file's byte-order mark was passed over.
	marked bool
}

var errCutShort = errors.New("the store ended a read early")

// A storedReader counts the bytes that come from the store, and ends with its context.
type storedReader struct {
	ctx        context.Context
	file       io.ReadCloser
	read, size int64
}

func (r *storedReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.file.Read(p)
	if r.read += int64(n); r.read < r.size && errors.Is(err, io.EOF) {
		err = errCutShort
	}
	return n, err
}

func newReader(format plan.Format, bufferBytes int) (*reader, error) {
	named, err := namedCharset(format.Encoding)
	if err != nil {
		return nil, fault.New(fault.Refused, "%w", err)
	}
	if format.Kind == plan.SpansFormat && (format.SpanBegin == "" || format.SpanEnd == "") {
		return nil, fault.New(fault.Refused, "a span's begin and end marks cannot be empty")
	}
	r := &reader{format: format, named: named}
	r.buffer, r.dropFrom = make([]byte, max(bufferBytes, markBytes)), format.DropFromBytes
	return r, nil
}

// with lets use open and scan stretches of a file. It closes the last, and names the file and the
// class of any failure.
func (r *reader) with(file plan.File, use func() error) error {
	r.file = file
	err := use()
	// A file that changed explains whatever else went wrong.
	return classify(file, cmp.Or(r.close(), err))
}

func classify(file plan.File, err error) error {
	switch {
	case errors.Is(err, store.ErrChanged):
		changed := fault.New(fault.Final, "input %w", err)
		changed.Next = "run the job again once its input has settled"
		if errors.Is(err, store.ErrNotShared) {
			changed.Next += "; on a cluster, " + store.NotSharedAdvice
		}
		return changed
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Final, "%w", err)
	case errors.Is(err, codec.ErrDamaged), errors.Is(err, errTooLong), errors.Is(err, errOpenQuote), errors.Is(err, errHalfCharacter):
		return fault.New(fault.Final, "input %s: %w", file.Location, err)
	default:
		return err
	}
}

func (r *reader) close() error {
	file := r.stored.file
	if r.stored.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// openStored scans the stored bytes from start up to end, as they are.
func (r *reader) openStored(ctx context.Context, start, end int64) error {
	if err := r.close(); err != nil {
		return err
	}
	files, err := store.For(r.file.Location)
	if err != nil {
		return err
	}
	file, err := files.Open(ctx, r.file, start, end)
	r.stored, r.marked = storedReader{ctx: ctx, file: file, size: min(end, r.file.Size) - start}, false
	r.reset(&r.stored, start)
	return err
}

// A view says how a file's stored bytes become the text that is scanned.
type view int

const (
	decoded   view = iota
	undecoded      // Offsets are then the file's own. See cutsUndecoded.
)

// openStart scans the file's text from its start, after any mark, to the stored byte end.
func (r *reader) openStart(ctx context.Context, end int64, how view) error {
	if err := r.openStored(ctx, 0, end); err != nil {
		return err
	}
	if packing := codec.Of(r.file.Location, r.format.Codecs); packing != "" {
		r.decompressor.Reset(&r.stored, packing)
		r.source = &r.decompressor
	}
	return r.passMark(how)
}

// passMark sets the charset of a text that the scanner is at the start of, and passes over any mark.
func (r *reader) passMark(how view) error {
	if err := r.fill(); err != nil || r.format.Verbatim {
		return err
	}
	if set := r.named.sniff(r.window, r.format.OnlyUTF8Mark); set.encoding != nil && how == decoded {
		r.decode(set)
		if err := r.fill(); err != nil {
			return err
		}
	}
	if r.marked = bytes.HasPrefix(r.window, []byte(utf8Mark)); r.marked {
		r.advance(len(utf8Mark))
	}
	return nil
}

// decode puts a decoder in front of all that is yet to be cut.
func (r *reader) decode(set charset) {
	if set.encoding == nil {
		return
	}
	rest := io.Reader(bytes.NewReader(bytes.Clone(r.window)))
	if !r.last {
		rest = io.MultiReader(rest, bufio.NewReaderSize(r.source, len(r.buffer))) // Decoders ask for little at a time.
	}
	r.reset(set.decode(rest), r.offset)
}

// seekable reports whether the file can be read from any record's stored offset, and in what charset.
func (r *reader) seekable(ctx context.Context) (set charset, ok bool, err error) {
	if codec.Of(r.file.Location, r.format.Codecs) != "" {
		return set, false, nil
	}
	set, err = r.sniffCharset(ctx, markBytes)
	return set, set.cutsUndecoded(r.format), err
}

// sniffCharset gives the file's charset, reading no further than the stored byte end.
func (r *reader) sniffCharset(ctx context.Context, end int64) (set charset, err error) {
	if err = r.openStart(ctx, end, undecoded); err != nil || r.marked || r.format.Verbatim {
		return set, err
	}
	return r.named.sniff(r.window, r.format.OnlyUTF8Mark), nil
}
