package input

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A file is one text, or an archive of many, under any layers of compression. This file opens the
// layers, and stops archive bombs.
const (
	maxLayers  = 8
	maxMembers = 1_000_000
	// Any file may unpack to freeBytes. Beyond that it may grow by maxRatio, which one compression of
	// even identical lines stays under. Data that is compressed twice may grow by maxNestedRatio,
	// which is a little more than gzip and zip can give at once.
	freeBytes      = 256 << 20
	maxRatio       = 100_000
	maxNestedRatio = 1_100
)

// Resources are what a machine lends to unpacking.
type Resources struct {
	Memory *codec.Budget
	// Scratch is a folder for a zip that lies within another packed file. Empty means the system's.
	Scratch string
}

type resourcesKey struct{}

// WithResources gives a context under which input is read with those resources.
func WithResources(ctx context.Context, resources Resources) context.Context {
	return context.WithValue(ctx, resourcesKey{}, resources)
}

// An unpacker is the part of a reader that finds the texts in a file.
type unpacker struct {
	scratch string
	memory  *codec.Reservation
	// layers has what is reused at each depth, and archives those that the current text lies in.
	layers   [maxLayers + 1]*layer
	archives []*openArchive
	leftOut  func(member string) bool

	// packing is the file's outermost, or empty. depth counts the layers around the current text.
	packing plan.Codec
	depth   int
	// isArchive is set even if there is no member to read.
	isArchive bool
	// member is the current text's path within the archive, and memberSize about its stored bytes.
	member     string
	memberSize int64

	// What the file has given so far: members, and bytes under one compression and under more.
	members         int
	unpacked, twice int64
	// mayBeCutShort accepts compressed data that ends early, and wasCutShort says that it did.
	mayBeCutShort, wasCutShort bool
}

type layer struct {
	head         *bufio.Reader
	decompressor codec.Reader
}

// A stream is bytes within a file, with the number of layers and of compressions around them.
type stream struct {
	io.Reader
	depth, compressions int
}

func (r *reader) layerAt(depth int) *layer {
	if r.layers[depth] == nil {
		size := 2 * codec.HeadBytes
		if depth == 0 {
			size = 64 << 10 // Most small files then take one read.
		}
		r.layers[depth] = &layer{head: bufio.NewReaderSize(nil, size), decompressor: codec.Reader{Memory: r.memory}}
	}
	return r.layers[depth]
}

// packingOf gives a file's outermost compression or archive: as planning found it, or else by its name.
func packingOf(file plan.File, format plan.Format) plan.Codec {
	switch found := file.Reading.Packing; {
	case found == plan.Plain, format.Raw:
		return ""
	case found != "":
		return found
	default:
		return codec.Of(file.Location, format.Codecs)
	}
}

// withPacking notes what a file was found to be, unless its name says so.
func withPacking(file plan.File, format plan.Format, found plan.Codec) plan.File {
	if found != packingOf(file, format) {
		file.Reading.Packing = found
		if found == "" {
			file.Reading.Packing = plan.Plain
		}
	}
	return file
}

// openFirstText sets the scanner to the first text in the stored bytes, which have just been opened.
func (r *reader) openFirstText(ctx context.Context) error {
	r.packing, r.depth, r.isArchive, r.member = packingOf(r.file, r.format), 0, false, ""
	r.members, r.unpacked, r.twice = 0, 0, 0
	isPartOfPlainFile := r.packing == "" && r.stored.size < r.file.Size
	if !r.format.ByContent() || isPartOfPlainFile {
		if r.packing != "" {
			r.layerAt(0).decompressor.Reset(&r.stored, r.packing)
			r.source, r.depth = &r.layerAt(0).decompressor, 1
		}
		return nil
	}
	isText, err := r.enter(ctx, stream{Reader: &r.stored})
	if err == nil && !isText {
		_, err = r.openNextMember(ctx)
	}
	return err
}

// enter decompresses a stream until it finds text, which it sets the scanner to, or an archive, which it opens.
func (r *reader) enter(ctx context.Context, s stream) (isText bool, err error) {
	for ; s.depth <= maxLayers; s.depth++ {
		at := r.layerAt(s.depth)
		at.head.Reset(s.Reader)
		head, err := at.head.Peek(codec.HeadBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		packing, err := r.identify(head)
		if err != nil {
			return false, err
		}
		if s.depth == 0 {
			r.packing = packing
		}
		s.Reader = at.head
		switch packing {
		case "":
			r.reset(s.Reader, 0)
			r.depth = s.depth
			return true, nil
		case plan.Zip, plan.Tar:
			return false, r.openArchive(ctx, packing, s)
		}
		at.decompressor.Reset(at.head, packing)
		s.compressions++
		s.Reader = &meter{Reader: &at.decompressor, of: r, isNested: s.compressions > 1}
	}
	return false, r.bomb("has archives or compression nested more than %d deep", maxLayers)
}

// identify gives the packing of bytes that start with head, and refuses what is neither packed nor text.
func (r *reader) identify(head []byte) (plan.Codec, error) {
	expected := codec.Expected{AnyBytes: !r.named.extendsASCII(), Separators: r.format.Delimiter + r.format.CSVDelimiter}
	switch content := codec.Identify(r.textName(), head, expected); {
	case content.Encoding != "":
		return "", r.stop(fmt.Sprintf("set encoding = %q", content.Encoding), "is UTF-16 with no byte-order mark")
	case content.Binary != "":
		return "", r.notText(content.Binary)
	default:
		return content.Packing, nil
	}
}

// textName is the current text's location, with its path in any archive added as if that were a folder.
func (r *reader) textName() string {
	if r.member == "" {
		return r.file.Location
	}
	return r.file.Location + "/" + r.member
}

// stop fails the job for something in the current text, and says what settles it.
func (r *reader) stop(remedy, format string, args ...any) error {
	return stopFor(r.textName(), remedy, format, args...)
}

func stopFor(name, remedy, format string, args ...any) error {
	failure := fault.New(fault.Final, "input %s %s", printable(name), fmt.Sprintf(format, args...))
	failure.Next = remedy
	return failure
}

// printable keeps the control characters that a name may hold from a terminal.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return fmt.Sprintf("%q", name)
	}
	return name
}

func (r *reader) excludeLine() string {
	name := r.textName()
	return fmt.Sprintf("exclude = [%q]", patternEscaper.Replace(name[strings.LastIndexByte(name, '/')+1:]))
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)

func (r *reader) notText(what string) error {
	remedy := "leave it out with " + r.excludeLine() + `, give the mapper each file's path with format = "paths", or take the bytes as lines with raw = true`
	return r.stop(remedy, "is not text: it is %s", what)
}

func (r *reader) bomb(format string, args ...any) error {
	r.member = ""
	return r.stop("if it is no archive bomb, unpack it first; or leave it out with "+r.excludeLine(), format, args...)
}

// A meter counts what a decompressor gives against the file's limits.
type meter struct {
	io.Reader
	of       *reader
	isNested bool
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	r := m.of
	total, ratio := &r.unpacked, int64(maxRatio)
	if m.isNested {
		total, ratio = &r.twice, maxNestedRatio
	}
	*total += int64(n)
	if (*total-freeBytes)/ratio > r.file.Size {
		return 0, r.bomb("unpacks to more than the limit of %d MiB plus %d times its size", freeBytes>>20, ratio)
	}
	if r.mayBeCutShort && !r.isArchive && errors.Is(err, io.ErrUnexpectedEOF) {
		r.wasCutShort, err = true, io.EOF
	}
	return n, err
}

// position gives the current member's index in each of the archives around it.
func (r *reader) position() []int {
	indexes := make([]int, len(r.archives))
	for i, open := range r.archives {
		indexes[i] = open.index
	}
	return indexes
}

// compareTo orders the current member and another. An archive is equal to all that it holds.
func (r *reader) compareTo(position []int) int {
	own := r.position()
	shared := min(len(own), len(position))
	return slices.Compare(own[:shared], position[:shared])
}

// openNextMember sets the scanner to the next text among the file's members, or else to an empty one.
func (r *reader) openNextMember(ctx context.Context) (found bool, err error) {
	for len(r.archives) > 0 && !found && err == nil {
		found, err = r.openNextEntry(ctx, r.archives[len(r.archives)-1])
	}
	if !found && err == nil {
		r.member = ""
		r.reset(strings.NewReader(""), 0)
	}
	return found, err
}

func (r *reader) openNextEntry(ctx context.Context, in *openArchive) (isText bool, err error) {
	r.member = in.name
	entry, err := in.next()
	if errors.Is(err, io.EOF) {
		r.closeArchives(len(r.archives) - 1)
		return false, nil
	}
	if err != nil {
		return false, err
	}
	in.index++
	r.members++
	wanted := r.file.Reading.Members
	switch {
	case r.members > maxMembers:
		return false, r.bomb("has more than the limit of %d members", maxMembers)
	case wanted != nil && r.compareTo(wanted.Last) > 0:
		r.closeArchives(0)
		return false, nil
	case entry.open == nil, wanted != nil && r.compareTo(wanted.First) < 0:
		return false, nil
	}
	r.member, r.memberSize = in.pathOf(entry), entry.size
	if r.leftOut(r.member) {
		return false, nil
	}
	if !in.isFirstNamed(r.member) {
		return false, r.stop("unpack the archive and keep the one that counts, or leave both out with "+r.excludeLine(), "is in its archive twice")
	}
	if err := r.checkMember(in, entry); err != nil {
		return false, err
	}
	content, err := entry.open()
	if err != nil {
		return false, err
	}
	return r.enter(ctx, content)
}

// closeArchives closes all but so many outer ones.
func (r *reader) closeArchives(keep int) {
	for _, open := range r.archives[keep:] {
		if open.copied != nil {
			_ = open.copied.Close() // It has no name, and was only read.
		}
	}
	r.archives = r.archives[:keep]
}
