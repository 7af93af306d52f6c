package task

import (
	"bytes"
	"io"
	"math/rand/v2"
)

// burstBytes is about as much as a thinner takes from any one place.
const burstBytes = 256

// A subsampler passes on stretches of whole records, the first one among them, and drops those between.
// Which they are depends on the bytes alone, not on how they are written.
type subsampler struct {
	w      io.Writer
	random *rand.Rand
	// gap is the mean number of bytes between stretches.
	gap int
	// isCSV says that a newline within quotes ends no record.
	isCSV, quoted bool
	dropping      bool
	// left is how many more bytes are passed on or dropped before the next record's end changes that.
	left         int
	seen, passed int64
	held         []byte
}

func newSubsampler(w io.Writer, thinning int64, isCSV bool, seed uint64) *subsampler {
	return &subsampler{w: w, random: rand.New(rand.NewPCG(seed, 1)), gap: int(thinning-1) * burstBytes, isCSV: isCSV, left: burstBytes}
}

func (t *subsampler) Write(p []byte) (int, error) {
	if t.gap == 0 {
		return t.w.Write(p)
	}
	for rest := p; len(rest) > 0; {
		n, endsLine := min(t.left, len(rest)), false
		t.left -= n
		if n == 0 {
			line, _, found := bytes.Cut(rest, []byte{'\n'})
			n, endsLine = min(len(line)+1, len(rest)), found
		}
		t.take(rest[:n])
		if rest = rest[n:]; endsLine && !t.quoted {
			t.toggle()
		}
	}
	if len(t.held) < 32<<10 {
		return len(p), nil
	}
	return len(p), t.flush()
}

func (t *subsampler) take(data []byte) {
	t.seen += int64(len(data))
	if t.isCSV && bytes.Count(data, []byte{'"'})%2 == 1 {
		t.quoted = !t.quoted
	}
	if !t.dropping {
		t.held, t.passed = append(t.held, data...), t.passed+int64(len(data))
	}
}

// toggle varies the gaps, so that they never keep step with a pattern in the data.
func (t *subsampler) toggle() {
	if t.dropping, t.left = !t.dropping, burstBytes; t.dropping {
		t.left = t.gap/2 + t.random.IntN(t.gap)
	}
}

func (t *subsampler) flush() error {
	if len(t.held) == 0 {
		return nil
	}
	_, err := t.w.Write(t.held)
	t.held = t.held[:0]
	return err
}

// scale is how many bytes each one that was passed on stands for.
func (t *subsampler) scale() float64 { return float64(max(t.seen, 1)) / float64(max(t.passed, 1)) }
