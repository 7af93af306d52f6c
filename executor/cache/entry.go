package cache

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"sluice/internal/counter"
	"sluice/internal/plan"
)

// An entry is a file that is named by its key:
//
//	entry = magic length note body sum
//
// The magic line holds the format's version, the note is JSON of that length, and the sum is the
// XXH3 of all that comes before it and then of the key. Numbers are 8 bytes, big-endian.
const (
	magic       = "sluice cache 1\n"
	numberBytes = 8
	copyBytes   = 256 << 10
)

var errDamaged = errors.New("the cache's entry is damaged, or of another version")

// A Metadata describes what a map or a step made, or how a source was cut.
type Metadata struct {
	Counters counter.Set `json:"counters,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	// Parts are entries of their own, under their Content.
	Parts []Part `json:"parts,omitempty"`
	// Digest and Segments are those of map output, which is the body: a segment for each reducer.
	Digest   string    `json:"digest,omitempty"`
	Segments []Segment `json:"segments,omitempty"`

	// Variables holds the values that the commands got and that the key does not cover.
	Variables map[uint8]string `json:"variables,omitempty"`
	// Linked, if set, says that the body is these extents of another file.
	Linked []Extent `json:"linked,omitempty"`

	Data []byte `json:"memory,omitempty"`
}

// A Part is a file of a result.
type Part struct {
	Name    string `json:"name"`
	Content string `json:"content"`
}

// PartsOf gives what a Note keeps of staged parts.
func PartsOf(staged []plan.Part) []Part {
	parts := make([]Part, len(staged))
	for i, part := range staged {
		parts[i] = Part{part.Name, part.Content}
	}
	return parts
}

// A Segment is what a reducer must be told of its share of a map's output.
type Segment struct {
	Size     int64  `json:"size"`
	Widest   int    `json:"widest"`
	Checksum uint32 `json:"checksum"`
}

// headOf gives all that comes before the body, and the size of the whole entry.
func headOf(note Metadata, body Body) (head []byte, size int64) {
	text, _ := json.Marshal(note) // It is plain data.
	head = append(binary.BigEndian.AppendUint64([]byte(magic), uint64(len(text))), text...)
	return head, int64(len(head)) + body.Size + numberBytes
}

func writeEntry(file io.Writer, key func() string, note Metadata, body Body) (size int64, err error) {
	head, size := headOf(note, body)
	sum := xxh3.New()
	// The buffer's first error sticks, and Flush returns it.
	w := bufio.NewWriterSize(io.MultiWriter(file, sum), int(min(size, copyBytes)))
	_, _ = w.Write(head)
	if body.Write != nil {
		err = body.Write(w)
	}
	if err := errors.Join(err, w.Flush()); err != nil {
		return 0, err
	}
	_, _ = sum.WriteString(key())
	_, err = file.Write(binary.BigEndian.AppendUint64(nil, sum.Sum64()))
	return size, err
}

// readMetadata reads the start of an entry of so many bytes, and gives the size of its body.
func readMetadata(entry io.Reader, size int64) (note Metadata, bodySize int64, err error) {
	head := make([]byte, len(magic)+numberBytes)
	if size -= int64(len(head)) + numberBytes; size < 0 {
		return note, 0, errDamaged
	}
	if _, err := io.ReadFull(entry, head); err != nil {
		return note, 0, err
	}
	length := binary.BigEndian.Uint64(head[len(magic):])
	if !bytes.HasPrefix(head, []byte(magic)) || length > uint64(size) {
		return note, 0, errDamaged
	}
	// A decoder stops where the JSON does, so a damaged length cannot take much memory.
	text := &io.LimitedReader{R: entry, N: int64(length)}
	if err := json.NewDecoder(text).Decode(&note); err != nil || text.N > 0 {
		return Metadata{}, 0, fmt.Errorf("%w: its note cannot be read", errDamaged)
	}
	return note, size - int64(length), nil
}

// readEntry reads an entry of so many bytes.
func readEntry(ctx context.Context, entry io.Reader, size int64, key string, body io.Writer) (Metadata, error) {
	sum := xxh3.New()
	summed := io.TeeReader(entry, sum)
	note, bodySize, err := readMetadata(summed, size)
	if err == nil {
		err = copyBody(ctx, body, summed, bodySize)
	}
	if err != nil {
		return Metadata{}, err
	}
	var stored uint64
	if err := binary.Read(entry, binary.BigEndian, &stored); err != nil {
		return Metadata{}, err
	}
	if _, _ = sum.WriteString(key); sum.Sum64() != stored {
		return Metadata{}, errDamaged
	}
	return note, nil
}

func copyBody(ctx context.Context, w io.Writer, r io.Reader, size int64) error {
	for buffer := make([]byte, min(size, copyBytes)); size > 0 && ctx.Err() == nil; {
		n, err := io.ReadFull(r, buffer[:min(size, copyBytes)])
		if err == nil {
			_, err = w.Write(buffer[:n])
		}
		if err != nil {
			return err
		}
		size -= int64(n)
	}
	return ctx.Err()
}
