package task

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/executor/cache"
	"sluice/executor/machine"
	"sluice/executor/process"
	"sluice/executor/workdir"
	"sluice/fetch"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/data/codec"
	"sluice/internal/data/input/unpack"
	"sluice/pipes"
	"sluice/spill"
)

const (
	// These fractions of a Runner's memory go to sort buffers and to copied segments. The rest is for the
	// buffers of pipes, codecs and connections, and headroom for the garbage collector.
	sortShare = 0.70
	copyShare = 0.15

	// slotFiles is how many files an attempt keeps open apart from a merge: pipes, a part, a log.
	slotFiles = 24
	maxFanIn  = 512
	// maxStreams limits a Runner's concurrent shuffle requests.
	maxStreams = 32
)

// Options configure a Runner.
type Options struct {
	// Dirs are folders for the Runner's exclusive use, ideally one on each disk.
	Dirs []string
	machine.Resources
	// Token authenticates the shuffle, and Address is the base URL of this Runner's Handler.
	Token   string
	Address string
	// SecretFiles hold the token or keys, and are hidden from commands.
	SecretFiles []string
	// HTTP copies map output from other executors.
	HTTP *httpauth.Client
	// Cache holds the work of incremental jobs, and every job's checkpoint. If it is nil, nothing is reused.
	Cache *cache.Cache
	// VirtualenvDir stores virtualenvs between jobs. If it is empty, each job builds its own.
	VirtualenvDir string
	// Pool runs the commands, and is closed with the Runner. If it is nil, the Runner creates one.
	Pool *pipes.Pool
}

// A Runner runs attempts on one machine. It owns the slots, memory and disks that they use, the unpacked
// bundles, and the map output. It is safe for concurrent use.
type Runner struct {
	options  Options
	slots    *slots
	fanIn    int
	bundles  *workdir.Cache
	jobs     sync.Map // From a job's ID to its *jobState.
	launcher *process.Launcher
	client   *fetch.Client
	// inboxes limits how many reduces may hold copied segments in memory.
	inboxes *semaphore.Weighted
	nextDir atomic.Uint64
	// serial makes the names of folders and attempts unique.
	serial atomic.Uint64
	// unpacking is the memory and scratch space that all attempts share for decompression.
	unpacking unpack.Resources

	mu sync.Mutex
	// outputs maps an attempt's ID to its map output.
	outputs map[string]mapOutput
}

// A mapOutput is a file of segments. Its index is in a file beside it or, if it was restored from the cache,
// in segments.
type mapOutput struct {
	path     string
	segments []spill.Segment
}

// NewRunner creates a Runner, and deletes the files that an earlier one left in its folders.
func NewRunner(options Options) (*Runner, error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, fmt.Errorf("read the limit on open files: %w", err)
	}
	options.Dirs = slices.Clone(options.Dirs)
	for i, dir := range options.Dirs {
		err := errors.Join(workdir.RemoveAll(workRoot(dir)), os.MkdirAll(workRoot(dir), 0o700))
		if err == nil { // Resolve links in the folders: the paths that commands are observed to use are resolved too, and are compared with these.
			options.Dirs[i], err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return nil, err
		}
	}
	// Half of the file descriptors go to the slots, and an eighth to the shuffle, which needs three per
	// stream.
	openFiles := int(min(files.Cur, 1<<20))
	rn := &Runner{
		options:  options,
		slots:    newSlots(options.Offer(), int64(sortShare*float64(options.Memory))/int64(options.Slots)),
		fanIn:    min(max(openFiles/2/options.Slots-slotFiles, 2), maxFanIn),
		bundles:  workdir.NewCache(filepath.Join(options.Dirs[0], "bundles")),
		launcher: process.NewLauncher(options.Pool, options.Dirs[0], options.SecretFiles),
		client:   fetch.NewClient(fetch.Options{Token: options.Token, Transport: options.HTTP, Streams: min(max(openFiles/24, 1), maxStreams)}),
		inboxes:  semaphore.NewWeighted(int64(options.Slots)),
		outputs:  map[string]mapOutput{},

		unpacking: unpack.Resources{Memory: codec.NewBudget(options.Memory / 4), DecoderMemory: tableMemory(options), Scratch: workRoot(options.Dirs[0])},
	}
	return rn, nil
}

// Isolation describes how this machine isolates commands, and how it would sandbox them.
func (rn *Runner) Isolation() string {
	pool := rn.launcher.Pool
	if means := pool.Sandboxing(); means != "" {
		return string(pool.Isolation()) + "; sandbox by " + means
	}
	return string(pool.Isolation()) + "; no sandbox"
}

func workRoot(dir string) string { return filepath.Join(dir, "work") }

// Handler serves the Runner's map output to reducers.
func (rn *Runner) Handler() http.Handler {
	return fetch.Handler(rn.options.Token, func(id string, partition int) (fetch.Segment, string, int64, error) {
		segment, err := rn.locate(id, partition)
		return fetch.Segment{Size: segment.Size, Widest: segment.Widest, Checksum: segment.Checksum}, segment.Path, segment.Offset, err
	})
}

// DropMapOutput deletes the output of a map attempt, if the Runner has it.
func (rn *Runner) DropMapOutput(attemptID string) {
	rn.mu.Lock()
	output, held := rn.outputs[attemptID]
	delete(rn.outputs, attemptID)
	rn.mu.Unlock()
	if held {
		_ = spill.Remove(output.path) // Close deletes leftovers.
	}
}

// PinBundle keeps a bundle in the cache until the function that it returns is called.
func (rn *Runner) PinBundle(hash string) (unpin func()) { return rn.bundles.Pin(hash) }

// EvictBundles deletes the bundles last used before a time, and all but the keep most recent. It returns how
// many it deleted.
func (rn *Runner) EvictBundles(before time.Time, keep int) int { return rn.bundles.Evict(before, keep) }

// Close frees the memory and deletes all map output. Every Run must have returned.
func (rn *Runner) Close() error {
	rn.client.Close()
	err := errors.Join(rn.launcher.Close(), rn.slots.close())
	for _, job := range rn.jobs.Range {
		job.(*jobState).close()
	}
	for _, dir := range rn.options.Dirs {
		err = errors.Join(err, workdir.RemoveAll(workRoot(dir)))
	}
	return err
}

func (rn *Runner) registerOutput(attemptID, path string, segments ...spill.Segment) {
	rn.mu.Lock()
	defer rn.mu.Unlock()
	rn.outputs[attemptID] = mapOutput{path, segments}
}

func (rn *Runner) locate(attemptID string, partition int) (spill.Segment, error) {
	rn.mu.Lock()
	output, held := rn.outputs[attemptID]
	rn.mu.Unlock()
	if !held {
		return spill.Segment{}, fmt.Errorf("map output %s: %w", attemptID, os.ErrNotExist)
	}
	if partition >= 0 && partition < len(output.segments) {
		return output.segments[partition], nil
	}
	return spill.Locate(output.path, partition)
}

// nextRoot spreads attempts over the disks.
func (rn *Runner) nextRoot() string {
	return workRoot(rn.options.Dirs[rn.nextDir.Add(1)%uint64(len(rn.options.Dirs))])
}

// reserveInboxMemory returns how many bytes of segments a reduce may keep in memory, which is 0 if too many
// reduces are copying.
func (rn *Runner) reserveInboxMemory() (bytes int64, release func()) {
	if !rn.inboxes.TryAcquire(1) {
		return 0, func() {}
	}
	return int64(copyShare*float64(rn.options.Memory)) / int64(rn.options.Slots), func() { rn.inboxes.Release(1) }
}

// diskOf returns the one of the Runner's Dirs that contains an attempt's folder.
func (rn *Runner) diskOf(f attemptDir) string {
	for _, dir := range rn.options.Dirs {
		if strings.HasPrefix(string(f), workRoot(dir)) {
			return dir
		}
	}
	return string(f)
}
