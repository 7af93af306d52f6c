package record

import (
	"encoding/binary"

	"sluice/internal/data/record/writable"
	"sluice/internal/plan"
	"sluice/spill"
)

// A keyEncoder builds batches in which each whole record is the value of an encoded key. See Shuffle.
type keyEncoder struct {
	*Shuffle
	framer framer
	emit   emitter
	out    spill.Batch
	// record and line are scratch space for one pair.
	record, line []byte
}

func (e *keyEncoder) lines(lines spill.Batch) error {
	for _, r := range lines.Records {
		line := lines.Data[r.Key:r.End]
		if err := e.add(line[:r.Value-r.Key], line[:len(line)-1], line); err != nil {
			return err
		}
	}
	return e.flush()
}

func (e *keyEncoder) pairs(pairs []pair) (err error) {
	for _, p := range pairs {
		if e.record, err = e.framer.append(e.record[:0], p); err != nil {
			return err
		}
		if len(e.order.Keys) > 0 && !e.order.WithinKey {
			e.line = append(writable.AppendText(e.line[:0], p.key, e.framer.from.key), e.order.Separator...)
			e.line = writable.AppendText(e.line, p.value, e.framer.from.value)
		}
		if err = e.add(e.record[4:4+binary.BigEndian.Uint32(e.record)], e.line, e.record); err != nil {
			return err
		}
	}
	return e.flush()
}

// add appends a record to the batch. line is its text, from which the sort fields are taken.
func (e *keyEncoder) add(key, line, record []byte) error {
	data := e.out.Data
	start := len(data)
	if e.stored.KeyType == plan.Long && len(e.order.Keys) == 0 {
		const signBit = 1 << 63
		data = binary.BigEndian.AppendUint64(data, binary.BigEndian.Uint64(key)^signBit)
	} else {
		data = e.order.Append(data, key, line)
	}
	if e.partitioner.reducers > 1 {
		data = binary.BigEndian.AppendUint16(data, uint16(e.partitioner.of(key)))
	}
	if len(data)-start > maxEncodedKey {
		return errTooLong()
	}
	value := len(data)
	e.out.Data = append(data, record...)
	e.out.Records = append(e.out.Records, spill.Record{Key: uint32(start), Value: uint32(value), End: uint32(len(e.out.Data))})
	if len(e.out.Data) >= fullBlock {
		return e.flush()
	}
	return nil
}

func (e *keyEncoder) flush() error {
	batch := e.out
	if len(batch.Records) == 0 {
		return nil
	}
	e.out = spill.Batch{Data: batch.Data[:0], Records: batch.Records[:0]}
	return e.emit(batch)
}

// maxEncodedKey keeps a batch's offsets within 32 bits, even if a sort names the same long field many times.
const maxEncodedKey = 1 << 30
