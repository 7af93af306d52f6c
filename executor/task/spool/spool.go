// Package spool groups a task's output lines by folder, for output_by_first_field. Lines arrive in
// any order, yet each folder's part is then written in one go, with few files and compressors open.
package spool

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

const (
	// maxBufferedBytes is how much a Spool holds in memory before it writes to its file.
	maxBufferedBytes = 4 << 20
)

// A Spool buffers lines by folder. When memory is full, it appends one chunk per folder to a single scratch
// file. Each chunk starts with the location of that folder's previous chunk, so only the last one has to be
// remembered.
type Spool struct {
	path    string
	file    *os.File
	out     *bufio.Writer
	written int64

	folders []*folderLines
	byName  map[string]*folderLines
	// byField caches the folder of each short field, to avoid escaping it again.
	byField  map[string]*folderLines
	buffered int
}

type folderLines struct {
	name     string
	buffered []byte
	last     chunk
}

// A chunk is a range of the scratch file. The 16 bytes before it hold the previous chunk's Start and Size.
type chunk struct{ Start, Size int64 }

const chunkHeadBytes = 16

// New returns an empty Spool, which creates a scratch file at path if it needs one.
func New(path string) *Spool {
	return &Spool{path: path, byName: map[string]*folderLines{}, byField: map[string]*folderLines{}}
}

// Close closes the scratch file. The caller deletes it.
func (s *Spool) Close() { _ = s.file.Close() }

// Add appends a line to the folder that its first field selects.
func (s *Spool) Add(field, line []byte) error {
	folder := s.byField[string(field)]
	if folder == nil {
		var err error
		if folder, err = s.folderFor(field); err != nil {
			return err
		}
	}
	folder.buffered = append(folder.buffered, line...)
	s.buffered += len(line)
	if s.buffered < maxBufferedBytes {
		return nil
	}
	return s.flush()
}

func (s *Spool) folderFor(field []byte) (*folderLines, error) {
	name := record.FolderName(field)
	if s.byName[name] == nil {
		if len(s.folders) == plan.MaxOutputFolders {
			tooMany := fault.New(fault.Final, "the output has more than the limit of 10,000 folders, the last being %.60q", name)
			tooMany.Next = "start each line with a field that has fewer values, or remove output_by_first_field"
			return nil, tooMany
		}
		s.byName[name] = &folderLines{name: name}
		s.folders = append(s.folders, s.byName[name])
	}
	if len(field) <= len(name) {
		s.byField[string(field)] = s.byName[name]
	}
	return s.byName[name], nil
}

func (s *Spool) flush() (err error) {
	if s.file == nil {
		if s.file, err = os.Create(s.path); err != nil {
			return err
		}
		s.out = bufio.NewWriterSize(s.file, 256<<10)
	}
	var head [chunkHeadBytes]byte
	for _, folder := range s.folders {
		if len(folder.buffered) == 0 {
			continue
		}
		binary.BigEndian.PutUint64(head[:], uint64(folder.last.Start))
		binary.BigEndian.PutUint64(head[8:], uint64(folder.last.Size))
		_, _ = s.out.Write(head[:]) // Flush reports any error.
		_, _ = s.out.Write(folder.buffered)
		folder.last = chunk{s.written + chunkHeadBytes, int64(len(folder.buffered))}
		s.written, folder.buffered = folder.last.Start+folder.last.Size, nil
	}
	s.buffered = 0
	return s.out.Flush()
}

// copyTo writes a folder's lines in the order in which they were added.
func (s *Spool) copyTo(part io.Writer, folder *folderLines) error {
	buffer := make([]byte, 32<<10)
	var chunks []chunk
	for at := folder.last; at.Size > 0; {
		chunks = append(chunks, at)
		if _, err := s.file.ReadAt(buffer[:chunkHeadBytes], at.Start-chunkHeadBytes); err != nil {
			return err
		}
		at = chunk{int64(binary.BigEndian.Uint64(buffer)), int64(binary.BigEndian.Uint64(buffer[8:]))}
	}
	for _, at := range slices.Backward(chunks) {
		for at.Size > 0 {
			n, err := s.file.ReadAt(buffer[:min(at.Size, int64(len(buffer)))], at.Start)
			if err == nil {
				_, err = part.Write(buffer[:n])
			}
			if err != nil {
				return err
			}
			at = chunk{at.Start + int64(n), at.Size - int64(n)}
		}
	}
	_, err := part.Write(folder.buffered)
	return err
}

// WriteParts writes each folder's lines to the part that create returns. It writes several concurrently, since
// most of the time goes on waiting for syncs.
func (s *Spool) WriteParts(atOnce int, create func(folder string) (io.WriteCloser, error)) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for _, folder := range s.folders {
		part, err := create(folder.name)
		if err != nil || failed.Err() != nil {
			return cmp.Or(group.Wait(), err)
		}
		group.Go(func() error { return errors.Join(s.copyTo(part, folder), part.Close()) })
	}
	return group.Wait()
}
