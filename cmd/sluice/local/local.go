// Package local runs jobs on one machine, with the same engine as a cluster: it starts NATS, a coordinator and an
// executor inside this process, with no network port and in a private scratch folder.
//
// Call Start, submit jobs through Cluster.Client, and then Close. OpenScratch runs tasks without a coordinator,
// for check and replay.
package local

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/coordinator"
	"sluice/coordinator/journal"
	"sluice/executor"
	"sluice/executor/machine"
	"sluice/executor/virtualenv"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/client"
	"sluice/internal/cluster/history"
	"sluice/internal/protocol"
	"sluice/pipes"
)

// Options configure a Cluster. A zero field means the default.
type Options struct {
	machine.Resources
	// Scratch is the parent of the scratch folder: by default, the system's temporary folder.
	Scratch string
	// History is the folder that stores jobs and their logs. If it is empty, they are not stored.
	History string
	Keep    history.Limits
	// ExpireHistory deletes old jobs from the history even if that was done recently.
	ExpireHistory bool
	// Cache is the folder that holds up to CacheSize bytes of reusable work. If it is empty, nothing is reused.
	Cache     string
	CacheSize int64
	// Virtualenvs is the folder in which jobs share virtualenvs. If it is empty, each job builds its own.
	Virtualenvs string
	// SecretFiles hold a cluster's token or keys, and are hidden from commands.
	SecretFiles []string
	Log         zerolog.Logger
}

// A Cluster runs from Start until Close.
type Cluster struct {
	client *client.Client
	folder string
	// closers stop the parts that have started. Close calls them in reverse order.
	closers []func() error
}

// WithDefaults fills in the options that are zero.
func (o Options) WithDefaults() Options {
	o.Resources = o.Resources.WithDefaults()
	o.Scratch = cmp.Or(o.Scratch, os.TempDir())
	return o
}

// Start starts a cluster. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options = options.WithDefaults()
	c := &Cluster{}
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	// Start the pool first: its first supervisor process takes as long to start as everything else together.
	pool := pipes.NewPool()
	c.closers = append(c.closers, func() error { pool.Close(); return nil })
	folder, err := newScratchFolder(options.Scratch, options.Log)
	if err != nil {
		return err
	}
	c.folder, c.closers = folder.path, append(c.closers, folder.remove)
	conn, err := c.startBus(folder.path, options.Log)
	if err != nil {
		return err
	}
	c.client = client.New(conn, client.Options{})

	store, logs := c.openHistory(ctx, options), options.History
	var jobs coordinator.History = coordinator.LocalHistory{Store: store}
	if store == nil {
		jobs = coordinator.NoHistory{}
		logs = filepath.Join(folder.path, "logs")
	}

	// An executor in this process may be slow, but it is never lost.
	leader, err := coordinator.Start(ctx, coordinator.Options{Bus: conn, Journal: journal.None{}, History: jobs, LostAfter: math.MaxInt64, Log: options.Log})
	if err != nil {
		return err
	}
	c.closers = append(c.closers, leader.Abort)

	name, err := os.Hostname()
	if err != nil {
		return err
	}
	worker, err := executor.Start(executor.Options{
		Bus: conn, Name: name, Resources: options.Resources, Pool: pool, SecretFiles: options.SecretFiles, Log: options.Log,
		Dirs: []string{filepath.Join(folder.path, "executor")}, LogDir: logs, CacheDir: options.Cache, CacheSize: options.CacheSize,
		VirtualenvDir: options.Virtualenvs,
	})
	if err != nil {
		return err
	}
	c.closers = append(c.closers, worker.Close)
	virtualenv.Store(options.Virtualenvs).Expire()
	return nil
}

func (c *Cluster) startBus(folder string, log zerolog.Logger) (*bus.Conn, error) {
	blobs := filepath.Join(folder, "blobs")
	if err := os.Mkdir(blobs, 0o700); err != nil {
		return nil, err
	}
	server, err := bus.StartServer("", log)
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, func() error { server.Close(); return nil })
	conn, err := server.Connect(blob.Folder(blobs))
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, func() error { conn.Close(); return nil })
	return conn, nil
}

// Client returns the client of the cluster.
func (c *Cluster) Client() *client.Client { return c.client }

// Folder returns the scratch folder. Close deletes it with everything in it.
func (c *Cluster) Folder() string { return c.folder }

// Close ends any job that is still running, without publishing it, and removes the scratch folder.
func (c *Cluster) Close() error {
	var err error
	for _, undo := range slices.Backward(c.closers) {
		err = errors.Join(err, undo())
	}
	c.closers = nil
	return err
}

// TuneRuntime configures the Go runtime for a process that runs tasks with the given memory budget. Sort buffers
// are mapped outside the heap and take most of the budget, so the heap is limited to a quarter of it. Below that
// limit, garbage is collected less often than by default.
func TuneRuntime(memory int64) {
	// A task feeds its command, reads its output and spills concurrently. Extra threads keep these goroutines from
	// queueing behind a thread that the kernel has descheduled.
	const threadsPerCore, runtimeBytes = 4, 32 << 20
	runtime.GOMAXPROCS(threadsPerCore * machine.Processors())
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		debug.SetMemoryLimit(runtimeBytes + memory/4)
		debug.SetGCPercent(300)
	}
}

// expiryInterval limits how often a run reads the whole history to delete old jobs.
const expiryInterval = 5 * time.Minute

// openHistory opens the history, and deletes old jobs in the background if that is due. It returns nil if the
// folder cannot be created, as for a user with no home; jobs then run without a history.
func (c *Cluster) openHistory(ctx context.Context, options Options) *history.Store {
	if options.History == "" {
		return nil
	}
	if err := os.MkdirAll(options.History, 0o700); err != nil {
		options.Log.Warn().Err(err).Msg("this run is not kept in history")
		return nil
	}
	store := history.InFolder(options.History)
	var expiring sync.WaitGroup
	if options.ExpireHistory || expiryIsDue(filepath.Join(options.History, "expired"), options.Keep) {
		expiring.Go(func() {
			if err := store.Expire(ctx, options.Keep, time.Now().Add(-blob.GracePeriod), nil); err != nil {
				options.Log.Info().Err(err).Msg("could not delete old jobs")
			}
		})
	}
	c.closers = append(c.closers, func() error { expiring.Wait(); store.Close(); return nil })
	return store
}

// expiryIsDue checks the age of a marker file, and touches it if expiry is due. Limits that the user has set are
// applied on every run, so that changing them has an immediate effect.
func expiryIsDue(marker string, keep history.Limits) bool {
	if info, err := os.Stat(marker); err == nil && keep == (history.Limits{}) && time.Since(info.ModTime()).Abs() < expiryInterval {
		return false
	}
	return os.WriteFile(marker, nil, 0o600) == nil
}

// Record adds a run that ended before it could be submitted to the history.
func Record(ctx context.Context, options Options, job protocol.Job) error {
	var c Cluster
	store := c.openHistory(ctx, options)
	if store == nil {
		return errors.New("there is no history")
	}
	return errors.Join(store.Finish(ctx, job, nil, nil), c.Close())
}
