// Package local runs jobs on one machine, with the same engine as a cluster: it starts NATS, a coordinator and an
// executor inside this process, with no network port and in a private scratch folder. With --ssh or --slurm, package
// launch starts executors on other machines instead, and each of those calls StartHost.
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
	"sluice/internal/cluster/launch"
	"sluice/internal/data/codec"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	localfiles "sluice/internal/storage/local"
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
	// Launch, if it has hosts, runs the tasks on them and not on this machine.
	Launch launch.Options
	Log    zerolog.Logger
}

// A Cluster runs from Start until Close.
type Cluster struct {
	client *client.Client
	folder string
	// launcher is nil if the executor is in this process.
	launcher *launch.Launcher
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
	isLaunched := len(options.Launch.Hosts) > 0
	var pool *pipes.Pool
	if !isLaunched {
		pool = c.startPool()
	}
	if err := c.makeScratch(options); err != nil {
		return err
	}
	server, conn, err := c.startBus(isLaunched, options.Log)
	if err != nil {
		return err
	}
	c.client = client.New(conn, client.Options{})

	store, logs := c.openHistory(ctx, options), options.History
	var jobs coordinator.History = coordinator.LocalHistory{Store: store}
	if store == nil {
		jobs = coordinator.NoHistory{}
		logs = filepath.Join(c.folder, "logs")
	}

	lostAfter := time.Duration(math.MaxInt64) // An executor in this process may be slow, but it is never lost.
	if isLaunched {
		lostAfter = launch.LostAfter
	}
	leader, err := coordinator.Start(ctx, coordinator.Options{Bus: conn, Journal: journal.None{}, History: jobs, LostAfter: lostAfter, Log: options.Log})
	if err != nil {
		return err
	}
	c.closers = append(c.closers, leader.Abort)

	leader.ExpectExecutors(ctx, isLaunched)
	if isLaunched {
		c.launcher, err = launch.Start(ctx, options.Launch, launch.Services{
			Bus: server, Blobs: conn.Blobs, Coordinator: leader, LogDir: logs, Log: options.Log,
			Unpacking: unpack.Resources{Memory: codec.NewBudget(options.Memory / 4), Scratch: c.folder},
		})
		if err == nil {
			c.closers = append(c.closers, func() error { c.launcher.Close(); return nil })
		}
		return err
	}
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	_, err = c.startExecutor(options, executor.Options{Bus: conn, Name: name, Pool: pool, LogDir: logs})
	return err
}

// startPool should be called first: the pool's first supervisor process takes as long to start as everything else together.
func (c *Cluster) startPool() *pipes.Pool {
	pool := pipes.NewPool()
	c.closers = append(c.closers, func() error { pool.Close(); return nil })
	return pool
}

func (c *Cluster) makeScratch(options Options) error {
	folder, err := newScratchFolder(options.Scratch, options.Log)
	if err == nil {
		c.folder, c.closers = folder.path, append(c.closers, folder.remove)
	}
	return err
}

// startExecutor adds this machine's resources and folders to an executor's options, and starts it.
func (c *Cluster) startExecutor(options Options, own executor.Options) (*executor.Executor, error) {
	own.Resources, own.SecretFiles, own.Log = options.Resources, options.SecretFiles, options.Log
	own.Dirs, own.VirtualenvDir = []string{filepath.Join(c.folder, "executor")}, options.Virtualenvs
	own.CacheDir, own.CacheSize = options.Cache, options.CacheSize
	worker, err := executor.Start(own)
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, worker.Close)
	virtualenv.Store(options.Virtualenvs).Expire()
	return worker, nil
}

func (c *Cluster) startBus(isLaunched bool, log zerolog.Logger) (server *bus.Server, conn *bus.Conn, err error) {
	blobs := filepath.Join(c.folder, "blobs")
	if err := os.Mkdir(blobs, 0o700); err != nil {
		return nil, nil, err
	}
	if isLaunched {
		server, err = bus.StartPipeServer(log)
	} else {
		server, err = bus.StartServer("", log)
	}
	if err != nil {
		return nil, nil, err
	}
	c.closers = append(c.closers, func() error { server.Close(); return nil })
	if conn, err = server.Connect(blob.Folder(blobs)); err != nil {
		return nil, nil, err
	}
	c.closers = append(c.closers, func() error { conn.Close(); return nil })
	return server, conn, nil
}

// Admit is launch.Launcher.Admit, and must be called for each job that is submitted. It does nothing if the executor is
// in this process.
func (c *Cluster) Admit(ctx context.Context, jobID string, job *plan.Job) (ended func() (warnings []string)) {
	if c.launcher == nil {
		return func() []string { return nil }
	}
	return c.launcher.Admit(ctx, jobID, job)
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
	// A task feeds its command, reads its output and writes its part concurrently. Extra threads keep these goroutines from
	// queueing behind a thread that the kernel has descheduled.
	const threadsPerCore, runtimeBytes = 4, 32 << 20
	runtime.GOMAXPROCS(threadsPerCore * machine.Processors())
	localfiles.SetWriteMemory(memory / 16)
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
