package task

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"

	"sluice/executor/locale"
	"sluice/executor/workdir"
	"sluice/internal/data/format"
	"sluice/internal/data/record"
	"sluice/internal/plan"
)

const (
	// With keysPerPart sampled keys for each reducer, the parts' sizes are within about 3% of equal. minKeys and
	// maxKeys limit the total over all maps, which the next stage's listing has to sort.
	keysPerPart      = 1000
	minKeys, maxKeys = 8_000, 500_000
	// sampleBytes limits the total length of the keys. Long keys are truncated to fit.
	sampleBytes = 64 << 20

	// A sampling mapper's first run gets 1/maxSubsampling of its split, but at least minSampledBytes.
	maxSubsampling  = 64
	minSampledBytes = 256 << 10
)

// runSampler writes a sample of the keys that the mapper produces from a split, for total_order. The mapper is
// fed short bursts of records from all over the split. If it prints too few keys, it is run again on more. If
// it fails, as one that parses whole files will, it is run on the whole split.
func (r *runningAttempt) runSampler(ctx context.Context) error {
	served := &r.Plan.Stages[r.Plan.StageNamed(r.stage.Samples)]
	keys := min(max(keysPerPart*cmp.Or(served.Shuffle.Reducers, r.Maps), minKeys), maxKeys)
	size := max(keys/r.Maps, 16)
	kind := r.Format().Kind
	factor := min(max(r.Split().Size()/minSampledBytes, 1), maxSubsampling)
	hasGroups := format.NewGroupParser(r.Format()) != nil // If a record spans several lines, a burst of lines could start in the middle of one.
	if kind == plan.PathsFormat || hasGroups || r.Inspect != nil || r.Tee != nil || r.mapsByFile() {
		factor = 1
	}
	whole, err := r.mapperFlow(ctx)
	if err != nil {
		return err
	}
	for {
		sampler, err := record.NewSampler(served, size, sampleBytes/keys, uint64(r.Index))
		if err != nil {
			return err
		}
		sub := &subsampler{}
		sampled := whole
		sampled.into, sampled.dropCounters = sampler.Writer, true
		sampled.feed = func(w io.Writer) error {
			sub = newSubsampler(w, factor, kind == plan.CSVFormat, uint64(r.Index))
			return cmp.Or(whole.feed(sub), sub.flush())
		}
		runFlow := r.runFlow
		if factor == 1 {
			runFlow = r.runMain
		}
		records, err := runFlow(ctx, sampled)
		switch {
		case err == nil && (factor == 1 || records >= int64(size)/2):
			return r.writeSample(sampler.Sample(sub.scale()))
		case err == nil:
			factor = max(1, factor*records/int64(size))
		case factor == 1 || ctx.Err() != nil || errors.Is(err, errByFile) || errors.Is(err, locale.ErrChanged):
			return err
		default:
			factor = 1
		}
		// The next run of the mapper must not find this one's files.
		if err := cmp.Or(workdir.RemoveAll(r.dir.output()), os.Mkdir(r.dir.output(), 0o700)); err != nil {
			return err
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

// burstBytes is about how much a subsampler takes from one place.
const burstBytes = 256

// A subsampler forwards bursts of whole records, starting with the first record, and drops the records in
// between. The selection depends only on the bytes, not on the sizes of the writes.
type subsampler struct {
	w      io.Writer
	random *rand.Rand
	// gap is the mean number of bytes between bursts.
	gap int
	// isCSV means that a newline within quotes does not end a record.
	isCSV, quoted bool
	dropping      bool
	// left is the number of bytes until the current burst or gap ends, at the next record boundary.
	left         int
	seen, passed int64
	held         []byte
}

func newSubsampler(w io.Writer, factor int64, isCSV bool, seed uint64) *subsampler {
	return &subsampler{w: w, random: rand.New(rand.NewPCG(seed, 1)), gap: int(factor-1) * burstBytes, isCSV: isCSV, left: burstBytes}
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
		rest = rest[n:]
		if endsLine && !t.quoted {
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

// toggle switches between a burst and a gap. Gaps are random, so that they cannot align with a pattern in the
// data.
func (t *subsampler) toggle() {
	t.dropping, t.left = !t.dropping, burstBytes
	if t.dropping {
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

// scale returns the ratio of all bytes to forwarded bytes.
func (t *subsampler) scale() float64 { return float64(max(t.seen, 1)) / float64(max(t.passed, 1)) }
