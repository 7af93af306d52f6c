package task

import (
	"cmp"
	"context"
	"errors"
	"io"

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
	kind := r.stage.Sources[r.Split().Source].FormatOf(r.Split()).Kind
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
		case thinning == 1 || ctx.Err() != nil || errors.Is(err, errByFile) || errors.Is(err, errOtherLocale):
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
