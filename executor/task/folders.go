package task

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

const (
	// spoolBytes is how much a spool gathers in memory between writes.
	spoolBytes = 4 << 20
	// partsAtOnce bounds a task's open parts, each of which may hold a compressor and an upload's buffer.
	partsAtOnce = 4
	// plainPartsAtOnce is for parts that hold neither. A disk serves syncs that wait together as one.
	plainPartsAtOnce = 64
)

// A spool gathers a task's lines by folder, in any order, so that each folder's part can then be
// written whole, with few files and compressors open. What overflows memory goes to one scratch
// file as chunks, each of which starts with the place of its folder's chunk before.
type spool struct {
	path    string
	file    *os.File
	out     *bufio.Writer
	written int64

	folders []*spooled
	byName  map[string]*spooled
	// byField spares escaping a short field twice.
	byField map[string]*spooled
	held    int
	bytes   int64
}

type spooled struct {
	name string
	held []byte
	last chunk
}

// A chunk is where some lines lie in the scratch file, after the 16 bytes that locate the chunk before.
type chunk struct{ Start, Size int64 }

const chunkHeadBytes = 16

func (s *spool) add(field, line []byte) error {
	folder := s.byField[string(field)]
	if folder == nil {
		var err error
		if folder, err = s.folderFor(field); err != nil {
			return err
		}
	}
	folder.held = append(folder.held, line...)
	s.bytes += int64(len(line))
	if s.held += len(line); s.held < spoolBytes {
		return nil
	}
	return s.overflow()
}

func (s *spool) folderFor(field []byte) (*spooled, error) {
	name := record.FolderName(field)
	if s.byName[name] == nil {
		if len(s.folders) == plan.MaxOutputFolders {
			tooMany := fault.New(fault.Final, "the output has more than the limit of 10,000 folders, the last being %.60q", name)
			tooMany.Next = "start each line with a field that has fewer values, or remove output_by_first_field"
			return nil, tooMany
		}
		s.byName[name] = &spooled{name: name}
		s.folders = append(s.folders, s.byName[name])
	}
	if len(field) <= len(name) {
		s.byField[string(field)] = s.byName[name]
	}
	return s.byName[name], nil
}

func (s *spool) overflow() (err error) {
	if s.file == nil {
		if s.file, err = os.Create(s.path); err != nil {
			return err
		}
		s.out = bufio.NewWriterSize(s.file, 256<<10)
	}
	var head [chunkHeadBytes]byte
	for _, folder := range s.folders {
		if len(folder.held) == 0 {
			continue
		}
		binary.BigEndian.PutUint64(head[:], uint64(folder.last.Start))
		binary.BigEndian.PutUint64(head[8:], uint64(folder.last.Size))
		_, _ = s.out.Write(head[:]) // A failure sticks, and Flush reports it.
		_, _ = s.out.Write(folder.held)
		folder.last = chunk{s.written + chunkHeadBytes, int64(len(folder.held))}
		s.written, folder.held = folder.last.Start+folder.last.Size, nil
	}
	s.held = 0
	return s.out.Flush()
}

// copyTo writes a folder's lines in the order in which they came.
func (s *spool) copyTo(part io.Writer, folder *spooled) error {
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
	_, err := part.Write(folder.held)
	return err
}

// writeParts writes a few parts at a time, since most of the work is waiting for each to be synced.
func (s *spool) writeParts(atOnce int, create func(folder string) (io.WriteCloser, error)) error {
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

// writeFolders is writePart for a sink that spreads lines over folders.
func (r *runningAttempt) writeFolders(produce producer) (records, bytes int64, err error) {
	s := &spool{path: filepath.Join(string(r.dir), "folders"), byName: map[string]*spooled{}, byField: map[string]*spooled{}}
	defer func() { _ = s.file.Close() }() // It has been read, or is of no more use.
	lines := record.ByFirstField(r.stage.Sink.FolderSeparator, s.add)
	records, err = produce(func(from plan.Framing) record.Writer { return record.ToSink(lines, from, r.stage.Sink) })
	if err == nil {
		err = lines.Close()
	}
	if err != nil {
		return 0, 0, err
	}
	atOnce := partsAtOnce
	if r.stage.Sink.Codec == "" && !storage.IsURL(r.Staging) {
		atOnce = plainPartsAtOnce
	}
	return records, s.bytes, s.writeParts(atOnce, func(folder string) (io.WriteCloser, error) { return r.staged.CreatePartIn(folder, r.Index) })
}
