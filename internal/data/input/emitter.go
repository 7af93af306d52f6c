package input

import (
	"bytes"
	"encoding/binary"
	"io"

	"sluice/internal/plan"
)

const (
	// flushBytes is how much output is buffered before a write.
	flushBytes = 128 << 10
	// directBytes is the size from which a separate write is cheaper than copying into the buffer.
	directBytes = 64 << 10
)

// An emitter frames records for the mapper and buffers them into large writes. After an error it writes nothing more.
type emitter struct {
	w         io.Writer
	pairing   plan.Pairing
	separator []byte
	buffer    []byte
	err       error
}

// lines writes records that are already framed.
func (e *emitter) lines(lines []byte) error {
	e.add(lines)
	return e.flushIfFull()
}

func (e *emitter) record(text []byte, offset int64) error {
	switch e.pairing {
	case plan.Unpaired:
		e.add(text)
		e.buffer = append(e.buffer, '\n')
	case plan.KeyIsOffset:
		var key [8]byte
		binary.BigEndian.PutUint64(key[:], uint64(offset))
		e.buffer = append(binary.BigEndian.AppendUint32(e.buffer, uint32(len(key))), key[:]...)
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
	e.buffer = binary.BigEndian.AppendUint32(e.buffer, uint32(len(field)))
	e.add(field)
}

func (e *emitter) add(data []byte) {
	if len(data) < directBytes {
		e.buffer = append(e.buffer, data...)
	} else if e.flush() == nil {
		_, e.err = e.w.Write(data)
	}
}

func (e *emitter) flushIfFull() error {
	if len(e.buffer) < flushBytes {
		return e.err
	}
	return e.flush()
}

func (e *emitter) flush() error {
	if len(e.buffer) > 0 && e.err == nil {
		_, e.err = e.w.Write(e.buffer)
	}
	e.buffer = e.buffer[:0]
	return e.err
}
