package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"sluice/internal/data/codec"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// A reader scans one stretch of a file after another, reusing its memory.
type reader struct {
	scanner
	unpacker
	// declared is the source's format, and format that of the current text.
	declared, format plan.Format
	// named is the charset of a file without a mark.
	named charset

	file   plan.File
	stored storedReader
	// checks are those of the piece that is being fed.
	checks []*rangeCheck
	// marked is set if the file's byte-order mark was passed over, and crEnded once it is found to be so.
	marked, crEnded bool
	// preambleLines counts the lines that skipPreamble has passed over.
	preambleLines int64
	// row holds the last CSV record that lost quotes.
	row []byte
}

var errCutShort = errors.New("the store ended a read early")

// A storedReader counts the bytes that come from the store, and ends with its context.
type storedReader struct {
	ctx        context.Context
	file       io.ReadCloser
	read, size int64
	// checks are shown the bytes.
	checks []*rangeCheck
}

func (r *storedReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.file.Read(p)
	for _, check := range r.checks {
		if _, err := check.Write(p[:n]); err != nil {
			return 0, err
		}
	}
	if r.read += int64(n); r.read < r.size && errors.Is(err, io.EOF) {
		err = errCutShort
	}
	return n, err
}

// checkFormat refuses a format that cannot be read.
func checkFormat(format plan.Format) error {
	if err := CheckEncoding(format.Encoding); err != nil {
		return fault.New(fault.Refused, "%w", err)
	}
	if format.Kind == plan.SpansFormat && (format.SpanBegin == "" || format.SpanEnd == "") {
		return fault.New(fault.Refused, "a span's begin and end marks cannot be empty")
	}
	return nil
}

// newReader makes a reader, whose memory the caller must release.
func newReader(ctx context.Context, format plan.Format, bufferBytes int) (*reader, error) {
	if err := checkFormat(format); err != nil {
		return nil, err
	}
	r := &reader{declared: format, format: format}
	r.named, _ = namedCharset(format.Encoding)
	r.buffer, r.dropFrom = make([]byte, max(bufferBytes, markBytes)), format.DropFromBytes
	resources, _ := ctx.Value(resourcesKey{}).(Resources)
	r.scratch, r.memory = resources.Scratch, resources.Memory.Reserve(ctx)
	return r, nil
}

// formatFor gives the format of one text. Rows that no mapper sees are CSV if their file is named so.
func formatFor(name string, format plan.Format) plan.Format {
	if format.Unmapped == nil || format.Kind != plan.TextFormat || format.Delimiter != "" || typeSuffix(name) != ".csv" {
		return format
	}
	format.Kind, format.KeepQuotes = plan.CSVFormat, format.Unmapped.Builtin == ""
	if separator := format.Unmapped.Key.Separator; separator == ";" || separator == "|" {
		format.CSVDelimiter = separator
	}
	return format
}

// with lets use open and scan stretches of a file. It closes the last, and names the file and the
// class of any failure.
func (r *reader) with(file plan.File, use func() error) error {
	r.file, r.member, r.format = file, "", formatFor(file.Path(), r.declared)
	r.mayBeCutShort, r.wasCutShort, r.mayHaveHole = file.Reading.Cutoff != nil, false, false
	err := use()
	r.closeArchives(0)
	file.Location = printable(r.textName())
	// A file that changed explains whatever else went wrong.
	return classify(file, cmp.Or(r.close(), err))
}

func classify(file plan.File, err error) error {
	switch {
	case errors.Is(err, storage.ErrChanged):
		changed := fault.New(fault.Final, "input %w", err)
		changed.Next = "run the job again once its input has settled"
		if errors.Is(err, storage.ErrNotShared) {
			changed.Next += "; on a cluster, " + storage.NotSharedAdvice
		}
		return changed
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Final, "%w", err)
	case errors.Is(err, codec.ErrMemory):
		failure := fault.New(fault.Final, "input %s: %w", file.Location, err)
		failure.Next = "raise --memory, a quarter of which is for unpacking; or unpack the file first"
		return failure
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

// openRange opens the stored bytes from start up to end, or up to the file's Cutoff.
func (r *reader) openRange(ctx context.Context, start, end int64) error {
	if err := r.close(); err != nil {
		return err
	}
	files, err := stores.For(r.file.Location)
	if err != nil {
		return err
	}
	if cutoff := r.file.Reading.Cutoff; cutoff != nil {
		end = max(start, min(end, cutoff.Stored))
	}
	file, err := files.Open(ctx, r.file, start, end)
	r.stored = storedReader{ctx: ctx, file: file, size: min(end, r.file.Size) - start}
	for _, check := range r.checks {
		if check.want.Start == start {
			check.restart()
			r.stored.checks = append(r.stored.checks, check)
		}
	}
	return err
}

// openStored scans the stored bytes from start up to end, as they are.
func (r *reader) openStored(ctx context.Context, start, end int64) error {
	r.closeArchives(0)
	r.marked = false
	r.reset(&r.stored, start)
	return r.openRange(ctx, start, end)
}

// A view says how a file's stored bytes become the text that is scanned.
type view int

const (
	decoded   view = iota
	undecoded      // Offsets are then the file's own. See cutsUndecoded.
)

// openStart scans the file's first text from its start, after any mark, to the stored byte end.
func (r *reader) openStart(ctx context.Context, end int64, how view) error {
	if err := r.openStored(ctx, 0, end); err != nil {
		return err
	}
	if err := r.openFirstText(ctx); err != nil {
		return err
	}
	if err := r.passMark(how); err != nil {
		return err
	}
	if cutoff := r.file.Reading.Cutoff; cutoff != nil {
		r.stopAt(cutoff.Text)
	}
	r.mayHaveHole = r.format.ByContent() && r.depth == 0 && len(r.window) > 0 && r.window[0] == 0
	return nil
}

// nextText moves on to the start of an archive's next member, if there is one.
func (r *reader) nextText(ctx context.Context) (found bool, err error) {
	if len(r.archives) == 0 {
		return false, nil
	}
	if found, err = r.openNextMember(ctx); !found || err != nil {
		return false, err
	}
	return true, r.passMark(decoded)
}

// recognise opens the file's first text, and notes in r.file what it was found in.
func (r *reader) recognise(ctx context.Context) error {
	err := r.openStart(ctx, r.file.Size, decoded)
	r.file = withPacking(r.file, r.format, r.packing)
	return err
}

// heedsMarks reports whether a byte-order mark is more than data.
func (r *reader) heedsMarks() bool {
	return !r.format.Verbatim && (!r.format.Raw || r.format.Encoding != "")
}

// passMark sets the charset of a text that the scanner is at the start of, and passes over any mark.
func (r *reader) passMark(how view) error {
	r.marked = false
	if r.member != "" {
		r.format = formatFor(r.member, r.declared)
	}
	if err := r.fill(); err != nil || !r.heedsMarks() {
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
	if r.mayBeCutShort || r.format.Live {
		set.unit = 0 // Half a character is part of the record that is left out.
	}
	r.reset(set.decode(rest), r.offset)
}

// seekable reports whether the file can be read from any record's stored offset, and in what charset.
func (r *reader) seekable(ctx context.Context) (set charset, ok bool, err error) {
	if packingOf(r.file, r.format) != "" {
		return set, false, nil
	}
	set, err = r.sniffCharset(ctx, markBytes)
	return set, set.cutsUndecoded(r.format), err
}

// sniffCharset gives the file's charset, reading no further than the stored byte end.
func (r *reader) sniffCharset(ctx context.Context, end int64) (set charset, err error) {
	if err = r.openStart(ctx, end, undecoded); err != nil || r.marked || !r.heedsMarks() {
		return set, err
	}
	return r.named.sniff(r.window, r.format.OnlyUTF8Mark), nil
}
