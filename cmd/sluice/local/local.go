// Package local is a whole cluster inside one process: NATS without a port, a coordinator and an
// executor, in a private scratch folder. It is the same engine as on many machines.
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

	"github.com/rs/zerolog"

	"sluice/coordinator"
	"sluice/executor"
	"sluice/executor/virtualenv"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/client"
	"sluice/internal/cluster/history"
	"sluice/pipes"
)

// memoryPerSlot lets a map of the largest usual split sort in one piece.
const memoryPerSlot = 256 << 20

// Options configure a Cluster. Zero leaves each to its default.
type Options struct {
	// Slots is how many tasks run at once: by default, the cores that this process may use.
	Slots int
	// Memory is the bytes that the engine may use in all: by default, 256 MiB for each core in use.
	Memory int64
	// Scratch is where the scratch folder goes: by default, the system's temporary folder.
	Scratch string
	// History is the folder that keeps the jobs and their logs. With none, nothing does.
	History string
	Keep    history.Limits
	// Cache is the folder that keeps up to CacheSize bytes for incremental jobs. With none, they reuse nothing.
	Cache     string
	CacheSize int64
	// Virtualenvs is the folder that keeps those of jobs' requirements. With none, each job builds its own.
	Virtualenvs string
	// SecretFiles hold a cluster's token or keys, and are hidden from commands.
	SecretFiles []string
	Log         zerolog.Logger
}

// A Cluster runs from Start until Close.
type Cluster struct {
	client *client.Client
	folder string
	// closers undo what has been started, last first.
	closers []func() error
}

// cores are those that the process may use. They are counted before it takes more threads.
var cores = runtime.GOMAXPROCS(0)

// Resources gives a machine's slots and memory, with the default for each that is zero.
func Resources(slots int, memory int64) (int, int64) {
	slots = cmp.Or(slots, cores)
	return slots, cmp.Or(memory, int64(min(slots, cores))*memoryPerSlot)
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
	// Its first supervisor takes as long to start as all the rest.
	pool := pipes.NewPool()
	c.closers = append(c.closers, func() error { pool.Close(); return nil })
	folder, err := newScratch(options.Scratch, options.Log)
	if err != nil {
		return err
	}
	c.folder, c.closers = folder.path, append(c.closers, folder.remove)
	conn, err := c.startBus(folder.path, options.Log)
	if err != nil {
		return err
	}
	c.client = client.New(conn, client.Options{})

	kept, logs := c.openHistory(ctx, options), options.History
	if kept == nil {
		logs = filepath.Join(folder.path, "logs")
	}

	// An executor in the same process can be slow, but never lost.
	leader, err := coordinator.Start(ctx, coordinator.Options{Bus: conn, History: kept, LostAfter: math.MaxInt64, Log: options.Log})
	if err != nil {
		return err
	}
	c.closers = append(c.closers, leader.Close)

	name, err := os.Hostname()
	if err != nil {
		return err
	}
	worker, err := executor.Start(executor.Options{
		Bus: conn, Name: name, Slots: options.Slots, Memory: options.Memory, Pool: pool, SecretFiles: options.SecretFiles, Log: options.Log,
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
	server, err := bus.StartServer(folder, log)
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

// Folder returns the private scratch folder. What a caller puts there is removed with it.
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

// TuneRuntime suits Go's runtime to a process that runs tasks. It keeps the heap within what the sort
// buffers, which are mapped outside it, leave of the engine's memory. Below that bound,
// collecting often would only cost time.
func TuneRuntime(memory int64) {
	// A task feeds, drains and spills at once, beside its command. With a thread for each, none
	// waits for another that the kernel has set aside.
	const threadsPerCore, runtimeBytes = 4, 32 << 20
	runtime.GOMAXPROCS(threadsPerCore * cores)
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		debug.SetMemoryLimit(runtimeBytes + memory/4)
		debug.SetGCPercent(300)
	}
}
