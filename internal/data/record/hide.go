package record

import (
	"encoding/binary"

	"sluice/internal/plan"
	"sluice/spill"
)

// A keyHider stores whole records behind hidden keys.
type keyHider struct {
	*Shuffle
	framer framer
	emit   emitter
	out    spill.Batch
	// record and line are scratch space for one pair.
	record, line []byte
}

func (h *keyHider) lines(lines spill.Batch) error {
	for _, r := range lines.Records {
		line := lines.Data[r.Key:r.End]
		if err := h.add(line[:r.Value-r.Key], line[:len(line)-1], line); err != nil {
			return err
		}
	}
	return h.flush()
}

func (h *keyHider) pairs(pairs []pair) (err error) {
	for _, p := range pairs {
		if h.record, err = h.framer.append(h.record[:0], p); err != nil {
			return err
		}
		if len(h.order.keys) > 0 && !h.order.withinKey {
			h.line = append(appendText(h.line[:0], p.key, h.framer.from.key), h.order.separator...)
			h.line = appendText(h.line, p.value, h.framer.from.value)
		}
		if err = h.add(h.record[4:4+binary.BigEndian.Uint32(h.record)], h.line, h.record); err != nil {
			return err
		}
	}
	return h.flush()
}

// add stores a record, given its key and its text as a line.
func (h *keyHider) add(key, line, record []byte) error {
	data := h.out.Data
	start := len(data)
	if h.stored.KeyType == plan.Long && len(h.order.keys) == 0 {
		const signBit = 1 << 63
		data = binary.BigEndian.AppendUint64(data, binary.BigEndian.Uint64(key)^signBit)
	} else {
		data = h.order.append(data, key, line)
	}
	if h.partitioner.reducers > 1 {
		data = binary.BigEndian.AppendUint16(data, uint16(h.partitioner.of(key)))
	}
	if len(data)-start > maxHiddenKey {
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

func (h *keyHider) flush() error {
	batch := h.out
	if len(batch.Records) == 0 {
		return nil
	}
	h.out = spill.Batch{Data: batch.Data[:0], Records: batch.Records[:0]}
	return h.emit(batch)
}

// maxHiddenKey keeps a batch's offsets within 32 bits, however many ranges of a record are sorted on.
const maxHiddenKey = 1 << 30
