package spill

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// An index has one entry for each partition, in order, little-endian: the segment's offset and
// size (8 bytes each), its widest block, its checksum, and the CRC-32C of those 24 bytes.
const (
	indexSuffix     = ".index"
	indexEntryBytes = 28
)

var errCorrupt = errors.New("the data is corrupt")

// A Segment is one partition of one map's output: a range of a file.
type Segment struct {
	// Origin orders records of equal keys among segments. It is the map's number.
	Origin       int
	Path         string
	Offset, Size int64
	// Widest is the size of the segment's largest block, which is the memory needed to read it.
	Widest int
	// Checksum is the CRC-32C of the segment's bytes.
	Checksum uint32

	// data holds the bytes of a segment that is in memory.
	data []byte
	// temporary marks a file that the reduce side wrote and may delete, as opposed to a map output.
	temporary bool
}

// Decode writes the segment's records to w as Inbox.Merge would, and returns their number.
func (s Segment) Decode(ctx context.Context, w io.Writer, hideKeys bool) (records int64, err error) {
	d := newGroupDecoder(ctx, w, hideKeys)
	err = merger{arena: make([]byte, readerBytes(s))}.pass([]Segment{s}, func(t *loserTree) error {
		return cmp.Or(d.decodeTree(t), d.finish())
	})
	return d.records, err
}

// A SegmentError reports that a map output is missing, unreadable or corrupt, so that the map must run again.
type SegmentError struct {
	Origin int
	Err    error
}

func (e *SegmentError) Error() string { return fmt.Sprintf("output of map %d: %v", e.Origin, e.Err) }

func (e *SegmentError) Unwrap() error { return e.Err }

// Locate looks up a partition of the output that Finish wrote to path. The caller must set the Origin.
func Locate(path string, partition int) (Segment, error) {
	index, err := os.Open(path + indexSuffix)
	if err != nil {
		return Segment{}, err
	}
	var entry [indexEntryBytes]byte
	_, err = index.ReadAt(entry[:], int64(partition)*indexEntryBytes)
	if errors.Is(err, io.EOF) || err == nil && crc32.Checksum(entry[:24], castagnoli) != binary.LittleEndian.Uint32(entry[24:]) {
		err = fmt.Errorf("%s: %w", index.Name(), errCorrupt)
	}
	return Segment{
		Path:     path,
		Offset:   int64(binary.LittleEndian.Uint64(entry[0:])),
		Size:     int64(binary.LittleEndian.Uint64(entry[8:])),
		Widest:   int(binary.LittleEndian.Uint32(entry[16:])),
		Checksum: binary.LittleEndian.Uint32(entry[20:]),
	}, errors.Join(err, index.Close())
}

// Remove deletes the data file and index that Finish wrote to path. Missing files are not an error.
func Remove(path string) error {
	return errors.Join(os.RemoveAll(path+indexSuffix), os.RemoveAll(path))
}

func writeIndex(path string, segments []Segment) error {
	index := make([]byte, 0, len(segments)*indexEntryBytes)
	for _, segment := range segments {
		start := len(index)
		index = binary.LittleEndian.AppendUint64(index, uint64(segment.Offset))
		index = binary.LittleEndian.AppendUint64(index, uint64(segment.Size))
		index = binary.LittleEndian.AppendUint32(index, uint32(segment.Widest))
		index = binary.LittleEndian.AppendUint32(index, segment.Checksum)
		index = binary.LittleEndian.AppendUint32(index, crc32.Checksum(index[start:], castagnoli))
	}
	return os.WriteFile(path+indexSuffix, index, 0o600)
}

// writeRun fills a new file in dir, and returns its segments. It leaves no file if it fails.
func writeRun(ctx context.Context, dir string, fill func(*runWriter) error) ([]Segment, error) {
	var w *runWriter
	path, err := writeTemporary(dir, func(file io.Writer) error {
		w = newRunWriter(ctx, file)
		if err := fill(w); err != nil {
			return err
		}
		return w.finish()
	})
	if err != nil {
		return nil, err
	}
	for i := range w.segments {
		w.segments[i].Path, w.segments[i].Origin = path, noOrigin
	}
	return w.segments, nil
}

func writeTemporary(dir string, fill func(io.Writer) error) (path string, err error) {
	file, err := os.CreateTemp(dir, "run-")
	if err != nil {
		return "", err
	}
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
