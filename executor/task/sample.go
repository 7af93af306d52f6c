package task

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"

	"sluice/executor/locale"
	"sluice/internal/data/input"
	"sluice/internal/data/record"
	"sluice/internal/plan"
)

const (
	// With keysPerPart sampled keys, a part's size is off by about 3%. The bounds on all maps' keys
	// keep a listing's work small.
	keysPerPart      = 1000
	minKeys, maxKeys = 8_000, 500_000
	// sampleBytes bounds the keys' total length, by cutting long ones short.
	sampleBytes = 64 << 20

	// A mapper first gets one part in maxSubsampling of its split, but at least leastMapped bytes.
	maxSubsampling  = 64
	minSampledBytes = 256 << 10
)

// runSampler writes a sample of the keys that the mapper makes of a split. The mapper gets short
// stretches from all over the split; if it makes too little of those, it gets more, and if it fails
// on them, as one that parses whole files will, everything.
func (r *runningAttempt) runSampler(ctx context.Context) error {
	served := &r.Plan.Stages[r.Plan.StageNamed(r.stage.Samples)]
	keys := min(max(keysPerPart*cmp.Or(served.Shuffle.Reducers, r.Maps), minKeys), maxKeys)
	size := max(keys/r.Maps, 16)
	kind := r.Format().Kind
	thinning := min(max(r.Split().Size()/minSampledBytes, 1), maxSubsampling)
	if kind == plan.PathsFormat || r.Inspect != nil || r.Tee != nil || r.mapsByFile() {
		thinning = 1
	}
	whole, err := r.mapperFlow(ctx, new(input.Stats))
	if err != nil {
		return err
	}
	for {
		sampler, err := record.NewSampler(served, size, sampleBytes/keys, uint64(r.Index))
		if err != nil {
			return err
		}
		var thin *subsampler
		thinned := whole
		thinned.into, thinned.dropCounters = sampler.Writer, true
		thinned.feed = func(w io.Writer) error {
			thin = newSubsampler(w, thinning, kind == plan.CSVFormat, uint64(r.Index))
			return cmp.Or(whole.feed(thin), thin.flush())
		}
		runFlow := r.runFlow
		if thinning == 1 {
			runFlow = r.runMain
		}
		records, err := runFlow(ctx, thinned)
		switch {
		case err == nil && (thinning == 1 || records >= int64(size)/2):
			return r.writeSample(sampler.Sample(thin.scale()))
		case err == nil:
			thinning = max(1, thinning*records/int64(size))
		case thinning == 1 || ctx.Err() != nil || errors.Is(err, errByFile) || errors.Is(err, locale.ErrChanged):
			return err
		default:
			thinning = 1
		}
	}
}

func (r *runningAttempt) writeSample(sample []byte) error {
	part, err := r.staged.CreatePart(r.Index)
	if err != nil {
		return err
	}
	_, err = part.Write(sample)
	return errors.Join(err, part.Close())
}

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
