package task

import (
	"io"
	"path/filepath"

	"sluice/executor/task/spool"
	"sluice/internal/counter"
	"sluice/internal/data/record"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

const (
	// partsAtOnce limits how many parts a task has open, since each may hold a compressor and an upload buffer.
	partsAtOnce = 4
	// plainPartsAtOnce is the limit for local, uncompressed parts. It is high because a disk can serve many concurrent
	// fsyncs with one flush.
	plainPartsAtOnce = 64
)

// A producer writes a task's output records to a sink.
type producer func(into sink) (records int64, err error)

// writePart stages what produce writes as the task's part, or as one part per folder, and updates the output
// counters.
func (r *runningAttempt) writePart(produce producer) (int64, error) {
	write := r.writeOnePart
	if r.stage.Sink.FolderSeparator != "" {
		write = r.writeFolders
	}
	records, bytes, err := write(produce)
	if r.stage.Sink.Table != nil {
		bytes = 0 // The table counters below give the size as written in the table format, so do not also count the lines' bytes.
		for key, value := range r.staged.TableCounters() {
			r.stats.add(key, value)
		}
	}
	r.stats.add(counter.OutputLines, records)
	r.stats.add(counter.OutputBytes, bytes)
	return records, err
}

func (r *runningAttempt) writeOnePart(produce producer) (records, bytes int64, err error) {
	part, err := r.staged.CreatePart(r.Index)
	if err != nil {
		return 0, 0, err
	}
	measured := &countingWriter{Writer: part}
	records, err = produce(func(from plan.Framing) record.Writer { return record.ToSink(measured, from, r.stage.Sink) })
	if err != nil {
		return 0, 0, err
	}
	return records, measured.bytes, part.Close()
}

// writeFolders writes a part in each folder, for output_by_first_field.
func (r *runningAttempt) writeFolders(produce producer) (records, bytes int64, err error) {
	s := spool.New(filepath.Join(string(r.dir), "folders"))
	defer s.Close()
	lines := record.ByFirstField(r.stage.Sink.FolderSeparator, func(field, line []byte) error {
		bytes += int64(len(line))
		return s.Add(field, line)
	})
	records, err = produce(func(from plan.Framing) record.Writer { return record.ToSink(lines, from, r.stage.Sink) })
	if err == nil {
		err = lines.Close()
	}
	if err != nil {
		return 0, 0, err
	}
	atOnce := partsAtOnce
	if r.stage.Sink.Codec == "" && r.stage.Sink.Table == nil && !storage.IsURL(r.Staging) {
		atOnce = plainPartsAtOnce
	}
	return records, bytes, s.WriteParts(atOnce, func(folder string) (io.WriteCloser, error) { return r.staged.CreatePartIn(folder, r.Index) })
}

// A countingWriter counts the bytes written through it.
type countingWriter struct {
	io.Writer
	bytes int64
}

func (m *countingWriter) Write(p []byte) (int, error) {
	n, err := m.Writer.Write(p)
	m.bytes += int64(n)
	return n, err
}
