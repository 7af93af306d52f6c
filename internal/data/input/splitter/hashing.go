package splitter

import (
	"context"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/input"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/plan"
)

// An incremental job hashes every file that it can. Other jobs hash a file only if its size and times might miss a change:
//
//   - A file that was written recently, or is open for writing, may change during the run, and its times cannot
//     distinguish an append from an append with an edit.
//   - File times advance in ticks, so a file written within a tick of the listing can change again and keep its
//     times. A later --resume would then treat it as unchanged.
const (
	recentAge = time.Minute
	// maxRecentBytes limits the hashing of recent files to a few hundredths of a second.
	maxRecentBytes = 256 << 20
	// maxWriterChecks limits how many files from the last day are checked for a writer, at a few system calls each.
	maxWriterChecks = 64
	lastDay         = 24 * time.Hour
	// pinnedBytes is the size up to which the fingerprint in a Pin covers a whole uncompressed file, so no hash is
	// needed.
	pinnedBytes = 4 << 10
)

// A hashBudget counts what the planning of one stage has used of the limits above.
type hashBudget struct {
	recentBytes  int64
	updateBytes  int64
	writerChecks int
}

// hashFiles hashes the files that need it, and returns their block hashes by index. The times are in Unix nanoseconds.
func (l *stagePlanner) hashFiles(ctx context.Context, files []plan.File, modified []int64, isPlain func(plan.File) bool) (map[int][]byte, error) {
	var chosen []int
	all := l.job.Incremental && l.Cache != nil
	for i, file := range files {
		if file.Pin == "" || file.Content != "" {
			continue
		}
		if _, canHash := contenthash.HasherOf(file); !canHash {
			continue
		}
		location := xxh3.HashString(file.Location)
		if all || l.hashForUpdate(file) || l.previous.hashed[location] || l.pinIsTooWeak(ctx, file, time.Unix(0, modified[i]), isPlain(file)) {
			chosen, l.hashed = append(chosen, i), append(l.hashed, location)
		}
	}
	blockHashes, err := contenthash.HashFiles(ctx, files, chosen)
	for _, i := range chosen {
		l.Versioner.AddHash(files[i])
	}
	return blockHashes, input.ClassifyError(plan.File{}, err)
}

// hashForUpdate lets a later run under if_exists = "update" recognize files that were only touched or copied again.
// That is not worth an extra pass over more than maxUpdateBytes.
func (l *stagePlanner) hashForUpdate(file plan.File) bool {
	const maxUpdateBytes = 1 << 30
	l.hashBudget.updateBytes += file.Size
	return l.job.Output.IfExists == plan.Update && l.hashBudget.updateBytes <= maxUpdateBytes
}

func (l *stagePlanner) pinIsTooWeak(ctx context.Context, file plan.File, modified time.Time, isPlain bool) bool {
	age, tick := l.started.Sub(modified), clockTick(modified)
	switch {
	case file.Size == 0, isPlain && file.Size <= pinnedBytes:
		return false
	case l.Cache != nil && age < tick && time.Until(modified) < tick: // The file was written within a tick of the listing. A time far in the future does not count: it was set by hand, or by another clock.
		return true
	case !isPlain: // Compressed data has checksums of its own.
		return false
	case modified.UnixNano() < l.previous.Listed: // The run being resumed saw this file and did not hash it. Hashing it now would change its cache keys.
		return false
	case age < recentAge && l.hashBudget.recentBytes+file.Size <= maxRecentBytes:
		l.hashBudget.recentBytes += file.Size
		return true
	case age < lastDay && l.hashBudget.writerChecks < maxWriterChecks:
		l.hashBudget.writerChecks++
		// BeingWritten may wait to see whether a recently listed file grows. Pass a listing time in the past, so that
		// it answers at once. Its error is ignored, because the task that reads the file will report it.
		hasWriter, _ := input.BeingWritten(ctx, file, time.Now().Add(-recentAge))
		return hasWriter
	default:
		return false
	}
}

func clockTick(modified time.Time) time.Duration {
	if modified.Nanosecond() == 0 {
		return 2 * time.Second
	}
	return 10 * time.Millisecond
}
