// Package unpack opens a file's layers of compression and archives, and stops archive bombs. What it finds are streams: a
// plain or compressed file is one stream, and an archive has one for each member. Charsets and records are left to package
// input.
//
// The usual calls on a Reader are SetFile, OpenRange and OpenFirst; then read Stream and call OpenNext until that returns
// false; then Close.
package unpack

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/data/format"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/plan"
)

// Limits that stop archive bombs.
const (
	maxLayers  = 8
	maxMembers = 1_000_000
	// Any file may expand to freeBytes. Beyond that it may expand by maxRatio, which is more than even identical lines
	// reach when compressed once. Data that is compressed twice may expand by maxNestedRatio, a little more than one
	// pass of gzip can give.
	freeBytes      = 256 << 20
	maxRatio       = 100_000
	maxNestedRatio = 1_100
)

// Resources are the memory and disk that a machine provides for unpacking.
type Resources struct {
	Memory *codec.Budget
	// DecoderMemory is what each task's format.Decoder may use without drawing on Memory. Zero means 32 MiB.
	DecoderMemory int64
	// Scratch is the folder for copies of nested files that need random access. Empty means the system's temporary folder.
	Scratch string
}

type resourcesKey struct{}

// WithResources returns a context that makes Readers use these resources.
func WithResources(ctx context.Context, resources Resources) context.Context {
	return context.WithValue(ctx, resourcesKey{}, resources)
}

// A Reader finds the streams in one file after another, reusing its memory.
type Reader struct {
	File plan.File
	// Stored is the range of the file that is open, and Stream is the current stream within it.
	Stored StoredReader
	Stream io.Reader
	// Verifiers check stored bytes as they are read. Each one is fed from any range that is opened at its own starting
	// offset.
	Verifiers []*contenthash.Verifier
	// Codec is the file's outermost codec or archive type, if any. Depth counts the layers around the current stream.
	Codec plan.Codec
	Depth int
	// Detected is the format recognized from the first bytes of the current stream, if any.
	Detected plan.FormatKind
	// IsArchive is set even if the archive has no member to read.
	IsArchive bool
	// Member is the current stream's path within the archive, and MemberSize is roughly its stored size.
	Member      string
	MemberSize  int64
	MembersSeen int
	// AllowTruncated accepts compressed data that ends early, and WasTruncated reports that it did.
	AllowTruncated, WasTruncated bool

	settings      plan.Format
	expected      codec.Expected
	isExcluded    func(member string) bool
	scratch       string
	memory        *codec.Reservation
	decoderMemory int64
	// layers holds the buffers for each depth, and archives the open archives around the current stream.
	layers   [maxLayers + 1]*layer
	archives []*openArchive
	// copied is the scratch file that RandomAccess made, or nil.
	copied *os.File
	// These count the bytes that the file has expanded to: after one layer of compression, and after further layers.
	unpacked, unpackedNested int64
}

// NewReader returns a Reader, which the caller must Release.
func NewReader(ctx context.Context, settings plan.Format) *Reader {
	resources, _ := ctx.Value(resourcesKey{}).(Resources)
	set, _ := charset.Lookup(settings.Encoding) // Planning has validated the name.
	expected := codec.Expected{AnyBytes: !set.ExtendsASCII(), Separators: settings.Delimiter + settings.CSVDelimiter}
	return &Reader{
		settings: settings, expected: expected,
		scratch: resources.Scratch, memory: resources.Memory.Reserve(ctx), decoderMemory: cmp.Or(resources.DecoderMemory, 32<<20),
	}
}

// Release returns the Reader's memory to the machine's budget.
func (r *Reader) Release() { r.memory.Release() }

// SetFile selects the file to read. Call Close when finished with it.
func (r *Reader) SetFile(file plan.File) {
	r.Detected, r.Depth = file.Reading.Format, 0
	r.File, r.Member, r.AllowTruncated, r.WasTruncated = file, "", file.Reading.Cutoff != nil, false
}

// Close closes the open range and archives. It fails if the file changed while it was being read.
func (r *Reader) Close() error {
	r.closeArchives(0)
	r.closeCopy()
	return r.closeRange()
}

type layer struct {
	head         *bufio.Reader
	decompressor codec.Reader
}

// A layerStream is data within a file, with the number of layers around it and how many of those are compression.
type layerStream struct {
	io.Reader
	depth, compressions int
}

func (r *Reader) layerAt(depth int) *layer {
	if r.layers[depth] == nil {
		size := 2 * codec.HeadBytes
		if depth == 0 {
			size = 64 << 10 // With a buffer of this size, most small files need only one read.
		}
		r.layers[depth] = &layer{head: bufio.NewReaderSize(nil, size), decompressor: codec.Reader{Memory: r.memory}}
	}
	return r.layers[depth]
}

// CodecOf returns a file's outermost codec or archive type: the one that planning detected, or else the one that its suffix
// names.
func CodecOf(file plan.File, settings plan.Format) plan.Codec {
	switch found := file.Reading.Packing; {
	case found == plan.Plain, settings.Raw:
		return ""
	case found != "":
		return found
	default:
		return codec.Of(file.Location, settings.Codecs)
	}
}

// WithCodec records a detected codec in a file, unless CodecOf already returns it.
func WithCodec(file plan.File, settings plan.Format, found plan.Codec) plan.File {
	if found != CodecOf(file, settings) {
		file.Reading.Packing = found
		if found == "" {
			file.Reading.Packing = plan.Plain
		}
	}
	return file
}

// OpenFirst sets Stream to the file's first stream. Call it after OpenRange from offset 0.
func (r *Reader) OpenFirst(ctx context.Context) error {
	r.Codec, r.Depth, r.IsArchive, r.Member = CodecOf(r.File, r.settings), 0, false, ""
	r.MembersSeen, r.unpacked, r.unpackedNested = 0, 0, 0
	isPartOfPlainFile := r.Codec == "" && r.Stored.size < r.File.Size
	if !r.settings.ByContent() || isPartOfPlainFile {
		r.Stream = &r.Stored
		if r.Codec != "" {
			r.layerAt(0).decompressor.Reset(&r.Stored, r.Codec)
			r.Stream, r.Depth = &r.layerAt(0).decompressor, 1
		}
		return nil
	}
	isText, err := r.enter(ctx, layerStream{Reader: &r.Stored})
	if err == nil && !isText {
		_, err = r.OpenNext(ctx)
	}
	return err
}

// enter removes layers of compression until it finds text, which becomes r.Stream, or an archive, which it opens.
func (r *Reader) enter(ctx context.Context, s layerStream) (isText bool, err error) {
	for ; s.depth <= maxLayers; s.depth++ {
		at := r.layerAt(s.depth)
		at.head.Reset(s.Reader)
		head, err := at.head.Peek(codec.HeadBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		codecName, err := r.Identify(head)
		if err != nil {
			return false, err
		}
		if s.depth == 0 {
			r.Codec = codecName
		}
		s.Reader = at.head
		switch codecName {
		case "":
			r.Stream, r.Depth = s.Reader, s.depth
			return true, nil
		case plan.Zip, plan.Tar:
			return false, r.openArchive(ctx, codecName, s)
		}
		at.decompressor.Reset(at.head, codecName)
		s.compressions++
		s.Reader = &bombGuard{Reader: &at.decompressor, of: r, isNested: s.compressions > 1}
	}
	return false, r.bombError("has archives or compression nested more than %d deep", maxLayers)
}

// Identify returns the codec of data that starts with head, or "" for text and for a format that has a
// Decoder. It refuses any other binary data.
func (r *Reader) Identify(head []byte) (plan.Codec, error) {
	r.Detected = format.Detect(head, r.settings)
	switch content := codec.Identify(r.Name(), head, r.expected); {
	case r.Detected != "", content.Codec == "" && format.Decoded(r.Name(), "", r.settings) != nil:
		return "", nil
	case content.Encoding != "":
		return "", r.Errorf(fmt.Sprintf("set encoding = %q", content.Encoding), "is UTF-16 with no byte-order mark")
	case content.Binary != "":
		return "", r.notTextError(content.Binary)
	default:
		return content.Codec, nil
	}
}

// Name is the current stream's location. An archive's member is named as if the archive were a folder.
func (r *Reader) Name() string {
	if r.Member == "" {
		return r.File.Location
	}
	return r.File.Location + "/" + r.Member
}

// Errorf is format.Errorf for the current stream.
func (r *Reader) Errorf(remedy, problem string, args ...any) error {
	return format.Errorf(r.Name(), remedy, problem, args...)
}

// ExcludeSetting returns the job-file line that would exclude the current stream.
func (r *Reader) ExcludeSetting() string {
	name := r.Name()
	return fmt.Sprintf("exclude = [%q]", patternEscaper.Replace(name[strings.LastIndexByte(name, '/')+1:]))
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)

func (r *Reader) notTextError(what string) error {
	remedy := "leave it out with " + r.ExcludeSetting() + `, give the mapper each file's path with format = "paths", or take the bytes as lines with raw = true`
	return r.Errorf(remedy, "is not text: it is %s", what)
}

func (r *Reader) bombError(format string, args ...any) error {
	r.Member = ""
	return r.Errorf("if it is no archive bomb, unpack it first; or leave it out with "+r.ExcludeSetting(), format, args...)
}

// A bombGuard fails once a file has expanded beyond the limits.
type bombGuard struct {
	io.Reader
	of       *Reader
	isNested bool
}

func (m *bombGuard) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	r := m.of
	total, ratio := &r.unpacked, int64(maxRatio)
	if m.isNested {
		total, ratio = &r.unpackedNested, maxNestedRatio
	}
	*total += int64(n)
	if (*total-freeBytes)/ratio > r.File.Size {
		return 0, r.bombError("unpacks to more than the limit of %d MiB plus %d times its size", freeBytes>>20, ratio)
	}
	if r.AllowTruncated && !r.IsArchive && errors.Is(err, io.ErrUnexpectedEOF) {
		r.WasTruncated, err = true, io.EOF
	}
	return n, err
}
