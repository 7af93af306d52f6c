package input

import (
	"bytes"
	"encoding/binary"
	"io"

	"sluice/internal/plan"
)

const (
	// gatherBytes is how much of small records and files is gathered into one write.
	gatherBytes = 128 << 10
	// directBytes is the size from which a write of its own is cheaper than a copy.
	directBytes = 64 << 10
)

// An emitter frames records and gathers them into large writes. Its first error sticks.
type emitter struct {
	w         io.Writer
	pairing   plan.Pairing
	separator []byte
	gathered  []byte
	err       error
}

func newEmitter(w io.Writer, format plan.Format) *emitter {
	return &emitter{w: w, pairing: format.Pairing, separator: format.PairSeparator}
}

// lines passes on records that are already framed.
func (e *emitter) lines(lines []byte) error {
	e.add(lines)
	return e.flushIfFull()
}

func (e *emitter) record(text []byte, offset int64) error {
	switch e.pairing {
	case plan.Unpaired:
		e.add(text)
		e.gathered = append(e.gathered, '\n')
	case plan.KeyIsOffset:
		var key [8]byte
		binary.BigEndian.PutUint64(key[:], uint64(offset))
		e.gathered = append(binary.BigEndian.AppendUint32(e.gathered, uint32(len(key))), key[:]...)
		e.addCounted(text)
	case plan.KeyBeforeSeparator:
		key, value, _ := bytes.Cut(text, e.separator)
		e.addCounted(key)
		e.addCounted(value)
	case plan.KeyIsRecord:
		e.addCounted(text)
		e.addCounted(nil)
	}
	return e.flushIfFull()
}

func (e *emitter) addCounted(field []byte) {
	e.gathered = binary.BigEndian.AppendUint32(e.gathered, uint32(len(field)))
	e.add(field)
}

func (e *emitter) add(data []byte) {
	if len(data) < directBytes {
		e.gathered = append(e.gathered, data...)
	} else if e.flush() == nil {
		_, e.err = e.w.Write(data)
	}
}

func (e *emitter) flushIfFull() error {
	if len(e.gathered) < gatherBytes {
		return e.err
	}
	return e.flush()
}

func (e *emitter) flush() error {
	if len(e.gathered) > 0 && e.err == nil {
		_, e.err = e.w.Write(e.gathered)
	}
	e.gathered = e.gathered[:0]
	return e.err
}
