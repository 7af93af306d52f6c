package input

import (
	"context"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// An incremental job hashes every file that it can. Any other hashes only those for which size and
// times prove too little:
//
//   - A file that was written lately, or has a writer, may be written during the run, and its times
//     cannot tell an append from an append with an edit.
//   - A file system's clock moves in ticks, so a file that was written within a tick of the listing
//     can change and keep its times. A later --resume would take it for unchanged.
const (
	lately = time.Minute
	// mostLateBytes keeps the cost of late files that have no writer to a few hundredths of a second.
	mostLateBytes = 256 << 20
	// So many files that were written within the last day are asked for a writer, at a few system calls each.
	mostWriterChecks = 64
	lastDay          = 24 * time.Hour
	// A pin covers all of a plain file up to this size.
	pinnedBytes = 4 << 10
)

// A hashBudget is what a stage's listing has spent of those limits.
type hashBudget struct {
	lateBytes    int64
	writerChecks int
}

// chooseToHash gives the indexes of the files to hash. It takes each file's time in nanoseconds.
func (l *stageLister) chooseToHash(ctx context.Context, files []plan.File, modified []int64, isPlain func(plan.File) bool) (chosen []int) {
	all := l.job.Incremental && l.Cache != nil
	for i, file := range files {
		if file.Pin == "" || file.Content != "" {
			continue
		}
		if _, canHash := hasherOf(file); !canHash {
			continue
		}
		location := xxh3.HashString(file.Location)
		if all || l.recalled.hashed[location] || l.provesTooLittle(ctx, file, time.Unix(0, modified[i]), isPlain(file)) {
			chosen, l.hashed = append(chosen, i), append(l.hashed, location)
		}
	}
	return chosen
}

func (l *stageLister) provesTooLittle(ctx context.Context, file plan.File, modified time.Time, isPlain bool) bool {
	age, tick := l.started.Sub(modified), clockTick(modified)
	switch {
	case file.Size == 0, isPlain && file.Size <= pinnedBytes:
		return false
	case l.Cache != nil && age < tick && time.Until(modified) < tick: // A later time was set by hand, or by another clock.
		return true
	case !isPlain: // Compressed data has checksums of its own.
		return false
	case modified.UnixNano() < l.recalled.listed: // The run that is being resumed knew it by its pin.
		return false
	case age < lately && l.spent.lateBytes+file.Size <= mostLateBytes:
		l.spent.lateBytes += file.Size
		return true
	case age < lastDay && l.spent.writerChecks < mostWriterChecks:
		l.spent.writerChecks++
		return hasWriterNow(ctx, file)
	default:
		return false
	}
}

// hasWriterNow claims an old listing, so that the store does not wait to see whether the file grows.
func hasWriterNow(ctx context.Context, file plan.File) bool {
	files, _ := stores.For(file.Location) // It was listed.
	appendable, ok := files.(storage.Appendable)
	if !ok {
		return false
	}
	hasWriter, _ := appendable.BeingWritten(ctx, file, time.Now().Add(-lately)) // Its task reports any trouble.
	return hasWriter
}

func clockTick(modified time.Time) time.Duration {
	if modified.Nanosecond() == 0 {
		return 2 * time.Second
	}
	return 10 * time.Millisecond
}
