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

// An entry is a file named by its key:
//
//	magic      "sluice cache 1\n", which includes the format's version
//	length     8 bytes, big-endian: the size of the metadata
//	metadata   JSON
//	body
//	checksum   8 bytes, big-endian: XXH3 of everything above, followed by the key
const (
	magic       = "sluice cache 1\n"
	numberBytes = 8
	copyBytes   = 256 << 10
)

var errDamaged = errors.New("the cache's entry is damaged, or of another version")

// Metadata describes the output of a task or a stage, or holds Data that a listing saves for the next run.
type Metadata struct {
	Counters counter.Set `json:"counters,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	// Parts are stored as separate entries, each with its Content as the key.
	Parts []Part `json:"parts,omitempty"`
	// Digest and Segments describe map output. The body is the segments, in order of partition.
	Digest   string    `json:"digest,omitempty"`
	Segments []Segment `json:"segments,omitempty"`

	// Variables holds a hash of the value of each group of environment variables (a depend.Variable). These values are
	// not in the cache key, and are compared only if the task's code mentions them.
	Variables map[uint8]string `json:"variables,omitempty"`
	// Linked, if set, means that the body is these extents of a hard-linked file beside the entry.
	Linked []Extent `json:"linked,omitempty"`

	Data []byte `json:"memory,omitempty"`
}

// A Part is a file of a result.
type Part struct {
	Name    string        `json:"name"`
	Content string        `json:"content"`
	Kind    plan.PartKind `json:"kind,omitempty"`
}

// PartsOf converts staged parts to their form in Metadata.
func PartsOf(staged []plan.Part) []Part {
	parts := make([]Part, len(staged))
	for i, part := range staged {
		parts[i] = Part{part.Name, part.Content, part.Kind}
	}
	return parts
}

// A Segment describes one partition of a map's output.
type Segment struct {
	Size     int64  `json:"size"`
	Widest   int    `json:"widest"`
	Checksum uint32 `json:"checksum"`
}

// headOf encodes everything before the body, and also returns the size of the whole entry.
func headOf(metadata Metadata, body Body) (head []byte, size int64) {
	text, _ := json.Marshal(metadata) // Plain data always marshals.
	head = append(binary.BigEndian.AppendUint64([]byte(magic), uint64(len(text))), text...)
	return head, int64(len(head)) + body.Size + numberBytes
}

func writeEntry(file io.Writer, key func() string, metadata Metadata, body Body) (size int64, err error) {
	head, size := headOf(metadata, body)
	sum := xxh3.New()
	// Flush reports any error of the writes below.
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

// readMetadata reads the start of an entry of the given size, and also returns the size of its body.
func readMetadata(entry io.Reader, size int64) (metadata Metadata, bodySize int64, err error) {
	head := make([]byte, len(magic)+numberBytes)
	size -= int64(len(head)) + numberBytes
	if size < 0 {
		return metadata, 0, errDamaged
	}
	if _, err := io.ReadFull(entry, head); err != nil {
		return metadata, 0, err
	}
	length := binary.BigEndian.Uint64(head[len(magic):])
	if !bytes.HasPrefix(head, []byte(magic)) || length > uint64(size) {
		return metadata, 0, errDamaged
	}
	// A decoder stops where the JSON does, so a damaged length cannot take much memory.
	text := &io.LimitedReader{R: entry, N: int64(length)}
	if err := json.NewDecoder(text).Decode(&metadata); err != nil || text.N > 0 {
		return Metadata{}, 0, fmt.Errorf("%w: its metadata cannot be read", errDamaged)
	}
	return metadata, size - int64(length), nil
}

// readEntry reads a whole entry of the given size, and verifies its checksum.
func readEntry(ctx context.Context, entry io.Reader, size int64, key string, body io.Writer) (Metadata, error) {
	sum := xxh3.New()
	summed := io.TeeReader(entry, sum)
	metadata, bodySize, err := readMetadata(summed, size)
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
	_, _ = sum.WriteString(key)
	if sum.Sum64() != stored {
		return Metadata{}, errDamaged
	}
	return metadata, nil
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
