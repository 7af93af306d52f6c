package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"

	"sluice/internal/data/codec"
	"sluice/internal/data/format"
	"sluice/internal/data/format/columns"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/filename"
	"sluice/internal/data/input/unpack"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// A reader opens byte ranges of files, unpacks and decodes them, and scans their records. It reuses its buffers between
// files.
type reader struct {
	format.Scanner
	*unpack.Reader
	// declared holds the source's format settings. settings is a copy that SettingsFor has adjusted for the current
	// stream.
	declared, settings plan.Format
	// defaultCharset applies to a file without a byte-order mark.
	defaultCharset charset.Charset
	// hasBOM is set if a byte-order mark was skipped, and crEnded if the stream's lines end in CR.
	hasBOM, crEnded bool
	// preambleLines counts the lines that skipPreamble skipped.
	preambleLines int64
	// row is the buffer for normalizeQuotes.
	row []byte
	// decodedFormat is the current stream's format if that has a Decoder, and lines is the Decoder's output once it has started.
	decodedFormat *format.Format
	lines         *decodedLines
	// coded, if set, takes the rows that a Decoder need not turn into lines.
	coded columns.CodedSink
	// rows parses the current stream's records. It is nil if the mapper gets them as they are. All streams of JSON lines
	// share jsonRows.
	rows, jsonRows format.RowParser
	// undecodedCharset is the current stream's charset, if it is being scanned undecoded.
	undecodedCharset charset.Charset
	// isPartial is set while the reader is given only a part of a file.
	isPartial bool
}

// newReader returns a reader, which the caller must Release.
func newReader(ctx context.Context, settings plan.Format, bufferBytes int) *reader {
	r := &reader{Reader: unpack.NewReader(ctx, settings), declared: settings, settings: settings}
	r.jsonRows = format.NewJSONRows(settings)
	r.defaultCharset, _ = charset.Lookup(settings.Encoding) // Planning has validated the name.
	r.Buffer, r.DropFrom = make([]byte, max(bufferBytes, charset.MaxBOMBytes)), settings.DropFromBytes
	return r
}

// SettingsFor returns the settings for the stream with this name. Under the columns key, any text is read as CSV,
// unless its name or content shows it to be JSON lines. A .csv file that goes to the shuffle with no mapper is also
// read as CSV, even if the job sets no format.
func SettingsFor(name string, settings plan.Format) plan.Format {
	if settings.Columns != nil {
		if format.Of(name, settings).Kind == plan.JSONLFormat {
			settings.Kind = plan.JSONLFormat
		} else {
			settings.Kind = plan.CSVFormat
		}
		settings.CREndsLine = true
		return settings
	}
	if settings.Unmapped == nil || settings.Kind != plan.TextFormat || settings.Delimiter != "" || filename.TypeSuffix(name) != ".csv" {
		return settings
	}
	settings.Kind, settings.KeepQuotes = plan.CSVFormat, settings.Unmapped.Builtin == ""
	if separator := settings.Unmapped.Key.Separator; separator == ";" || separator == "|" {
		settings.CSVDelimiter = separator
	}
	return settings
}

// chooseFormat sets how the stream with this name is read.
func (r *reader) chooseFormat(name string) {
	r.settings, r.decodedFormat, r.rows = SettingsFor(name, r.declared), format.Decoded(name, r.Detected, r.declared), nil
	if r.decodedFormat != nil { // The scanner reads the Decoder's output, so settings for text input do not apply.
		r.settings = plan.Format{Codecs: r.declared.Codecs, Delimiter: "\n", Verbatim: true}
	}
	if groups := format.NewGroupParser(r.settings); groups != nil {
		r.rows = groups
	}
	if r.settings.Kind == plan.JSONLFormat || r.decodedFormat != nil && !r.decodedFormat.PicksColumns && r.declared.Columns != nil {
		r.rows = r.jsonRows
	}
}

// withFile calls use, which may open ranges of the file, and then closes the file. It adds the file's name and a fault class
// to any error.
func (r *reader) withFile(file plan.File, use func() error) error {
	r.SetFile(file)
	r.MayHaveHole = false
	r.chooseFormat(file.Path())
	err := use()
	r.stopDecoder()
	file.Location = filename.Printable(r.Name())
	// Closing reports a changed file, which takes priority because it explains any other error.
	return ClassifyError(file, cmp.Or(r.Close(), err))
}

// ClassifyError turns an error from reading a file into a fault with advice, if retrying would not help.
func ClassifyError(file plan.File, err error) error {
	switch {
	case errors.Is(err, storage.ErrChanged):
		changed := fault.New(fault.Final, "input %w", err)
		changed.Next, changed.InputChanged = "run the job again once its input has settled", true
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
	case errors.Is(err, codec.ErrDamaged), errors.Is(err, format.ErrTooLong), errors.Is(err, format.ErrOpenQuote), errors.Is(err, charset.ErrHalfCharacter):
		return fault.New(fault.Final, "input %s: %w", file.Location, err)
	default:
		return err
	}
}

// openStored points the scanner at the stored bytes from start up to end, without unpacking or decoding them.
func (r *reader) openStored(ctx context.Context, start, end int64) error {
	r.stopDecoder()
	r.hasBOM = false
	r.Reset(&r.Stored, start)
	return cmp.Or(r.Close(), r.OpenRange(ctx, start, end))
}

// A scanMode says whether text is converted to UTF-8 before it is scanned.
type scanMode int

const (
	decoded   scanMode = iota
	undecoded          // Offsets then match the file's. See Charset.CanScanUndecoded.
)

// openStart opens the file's first stream and skips its byte-order mark. It reads no further than stored offset end.
func (r *reader) openStart(ctx context.Context, end int64, how scanMode) error {
	if err := r.openStored(ctx, 0, end); err != nil {
		return err
	}
	if err := r.OpenFirst(ctx); err != nil {
		return err
	}
	if err := r.startStream(ctx, how); err != nil {
		return err
	}
	if cutoff := r.File.Reading.Cutoff; cutoff != nil {
		r.StopAt(cutoff.Text)
	}
	r.MayHaveHole = r.settings.ByContent() && r.Depth == 0 && len(r.Window) > 0 && r.Window[0] == 0
	return nil
}

// nextStream opens the next member of an archive, if there is one.
func (r *reader) nextStream(ctx context.Context) (found bool, err error) {
	r.stopDecoder()
	if found, err := r.OpenNext(ctx); !found || err != nil {
		return false, err
	}
	return true, r.startStream(ctx, decoded)
}

// startStream points the scanner at the text of the stream that has just been unpacked.
func (r *reader) startStream(ctx context.Context, how scanMode) error {
	if r.IsArchive || r.Detected != "" {
		r.chooseFormat(r.Name())
	}
	if r.IsArchive && r.Member == "" { // The archive has no member to read, whatever format the job names.
		r.decodedFormat = nil
	}
	if r.decodedFormat != nil {
		r.startDecoder(ctx, 0, math.MaxInt64)
		return nil
	}
	r.Reset(r.Stream, 0)
	return r.skipBOM(how)
}

// detectCodec opens the file's first stream, and records in r.File the outermost codec and any format that was detected.
func (r *reader) detectCodec(ctx context.Context) error {
	err := r.openStart(ctx, r.File.Size, decoded)
	r.File = unpack.WithCodec(r.File, r.settings, r.Codec)
	if !r.IsArchive {
		r.File.Reading.Format = r.Detected
	}
	return err
}

// honoursBOM reports whether a byte-order mark selects the charset, as opposed to being data.
func (r *reader) honoursBOM() bool {
	return !r.settings.Verbatim && (!r.settings.Raw || r.settings.Encoding != "")
}

// skipBOM sets the charset of the stream that has just been opened, and skips its byte-order mark.
func (r *reader) skipBOM(how scanMode) error {
	r.hasBOM, r.undecodedCharset = false, charset.Charset{}
	if err := r.Fill(); err != nil || !r.honoursBOM() {
		return err
	}
	if set := r.defaultCharset.Detect(r.Window, r.settings.OnlyUTF8Mark); how == undecoded {
		r.undecodedCharset = set
	} else if set.Encoding != nil {
		r.decode(set)
		if err := r.Fill(); err != nil {
			return err
		}
	}
	r.hasBOM = bytes.HasPrefix(r.Window, []byte(charset.UTF8BOM))
	if r.hasBOM {
		r.Advance(len(charset.UTF8BOM))
	}
	return nil
}

// decode converts the rest of the stream, including what is buffered, from a charset to UTF-8.
func (r *reader) decode(set charset.Charset) {
	if set.Encoding == nil {
		return
	}
	rest := io.Reader(bytes.NewReader(bytes.Clone(r.Window)))
	if !r.AtEOF {
		rest = io.MultiReader(rest, bufio.NewReaderSize(r.Source, len(r.Buffer))) // Decoders make small reads.
	}
	if r.AllowTruncated || r.settings.Live {
		set.UnitBytes = 0 // Do not report a half-written character at the end: it belongs to the unfinished record, which is left out.
	}
	r.Reset(set.Decode(rest), r.Offset)
}

// seekable reports whether reading can start at any record's stored offset, and returns the file's charset.
func (r *reader) seekable(ctx context.Context) (set charset.Charset, ok bool, err error) {
	if unpack.CodecOf(r.File, r.settings) != "" || r.decodedFormat != nil {
		return set, false, nil
	}
	set, err = r.detectCharset(ctx, charset.MaxBOMBytes)
	return set, set.CanScanUndecoded(r.settings), err
}

// detectCharset returns the file's charset, reading no further than stored offset end.
func (r *reader) detectCharset(ctx context.Context, end int64) (set charset.Charset, err error) {
	if err = r.openStart(ctx, end, undecoded); err != nil || r.hasBOM || !r.honoursBOM() {
		return set, err
	}
	return r.defaultCharset.Detect(r.Window, r.settings.OnlyUTF8Mark), nil
}
