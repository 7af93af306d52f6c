package record

import (
	"encoding/binary"

	"sluice/internal/data/record/writable"
	"sluice/internal/plan"
	"sluice/spill"
)

// A keyEncoder stores whole records behind hidden keys.
type keyEncoder struct {
	*Shuffle
	framer framer
	emit   emitter
	out    spill.Batch
	// record and line are scratch space for one pair.
	record, line []byte
}

func (h *keyEncoder) lines(lines spill.Batch) error {
	for _, r := range lines.Records {
		line := lines.Data[r.Key:r.End]
		if err := h.add(line[:r.Value-r.Key], line[:len(line)-1], line); err != nil {
			return err
		}
	}
	return h.flush()
}

func (h *keyEncoder) pairs(pairs []pair) (err error) {
	for _, p := range pairs {
		if h.record, err = h.framer.append(h.record[:0], p); err != nil {
			return err
		}
		if len(h.order.Keys) > 0 && !h.order.WithinKey {
			h.line = append(writable.AppendText(h.line[:0], p.key, h.framer.from.key), h.order.Separator...)
			h.line = writable.AppendText(h.line, p.value, h.framer.from.value)
		}
		if err = h.add(h.record[4:4+binary.BigEndian.Uint32(h.record)], h.line, h.record); err != nil {
			return err
		}
	}
	return h.flush()
}

// add stores a record, given its key and its text as a line.
func (h *keyEncoder) add(key, line, record []byte) error {
	data := h.out.Data
	start := len(data)
	if h.stored.KeyType == plan.Long && len(h.order.Keys) == 0 {
		const signBit = 1 << 63
		data = binary.BigEndian.AppendUint64(data, binary.BigEndian.Uint64(key)^signBit)
	} else {
		data = h.order.Append(data, key, line)
	}
	if h.partitioner.reducers > 1 {
		data = binary.BigEndian.AppendUint16(data, uint16(h.partitioner.of(key)))
	}
	if len(data)-start > maxEncodedKey {
		return errTooLong()
	}
	value := len(data)
	h.out.Data = append(data, record...)
	h.out.Records = append(h.out.Records, spill.Record{Key: uint32(start), Value: uint32(value), End: uint32(len(h.out.Data))})
	if len(h.out.Data) >= fullBlock {
		return h.flush()
	}
	return nil
}

func (h *keyEncoder) flush() error {
	batch := h.out
	if len(batch.Records) == 0 {
		return nil
	}
	h.out = spill.Batch{Data: batch.Data[:0], Records: batch.Records[:0]}
	return h.emit(batch)
}

// maxEncodedKey keeps a batch's offsets within 32 bits, however many ranges of a record are sorted on.
const maxEncodedKey = 1 << 30
