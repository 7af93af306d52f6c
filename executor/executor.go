// Package executor is the daemon that runs the attempts that the coordinator assigns to this machine, and
// serves their map output, logs and cache. Package task does the work of an attempt; this package connects it
// to the cluster.
//
// Call Start, serve Handler over HTTP, and Close. One goroutine sends heartbeats and applies the replies,
// which start and stop attempts and release map output. Each attempt runs on its own goroutine, and its
// outcome is repeated in every heartbeat until a reply acknowledges it.
package executor

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/executor/assignment"
	"sluice/executor/cache"
	"sluice/executor/machine"
	"sluice/executor/reuse"
	"sluice/executor/task"
	"sluice/executor/virtualenv"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage/node"
	"sluice/pipes"
)

// Options configure an Executor.
type Options struct {
	// Bus is the connection to the cluster. The Executor does not close it.
	Bus *bus.Conn
	// Name is unique in the cluster.
	Name, Rack string
	// Dirs hold working folders and map output, and LogDir the attempts' logs.
	Dirs   []string
	LogDir string
	// CacheDir, if set, holds checkpoints and up to CacheSize bytes of incremental jobs' work. Zero means the
	// default size.
	CacheDir  string
	CacheSize int64
	// VirtualenvDir stores virtualenvs between jobs. If it is empty, each job builds its own.
	VirtualenvDir string
	// History, if set, receives each attempt's log when the attempt ends.
	History LogStore
	// Launcher is set if the jobs' files are those of the machine that launched this executor.
	Launcher Launcher
	// Resources must have their defaults filled in.
	machine.Resources
	// Pool, if set, runs the commands and is closed with the Executor. A caller can create it early to overlap
	// its start-up with other work.
	Pool *pipes.Pool
	// Address is the base URL at which others reach Handler. An executor that works alone needs none.
	Address string
	// Token is the cluster's secret. HTTP calls other executors, and Nodes locates node:// files.
	Token string
	HTTP  *httpauth.Client
	Nodes *node.Directory
	// IdleExit, if set, drains the executor once it has had no attempt for that long and no job needs it.
	IdleExit time.Duration
	// SharesFolders is set if jobs may keep files on this machine, at node:// locations.
	SharesFolders bool
	// SecretFiles hold the token or keys, and are hidden from commands.
	SecretFiles []string
	Log         zerolog.Logger
}

// A LogStore keeps attempts' logs, as a history.Store does.
type LogStore interface {
	PutLog(ctx context.Context, jobID, name string, text []byte) error
}

// A Launcher gives access to the files of another machine.
type Launcher interface {
	assignment.Lister
	// Prepare is called before each attempt, with its staging folder and the files that it will read.
	Prepare(ctx context.Context, staging string, inputs []plan.File)
}

// An Executor runs from Start until Close.
type Executor struct {
	options     Options
	machine     protocol.Machine
	incarnation int64
	runner      *task.Runner
	cache       *cache.Cache
	// openLogs holds the paths of the logs that are still being written.
	openLogs sync.Map

	countsMu sync.Mutex
	counts   Counts

	// heartbeatNow asks for a heartbeat at once.
	heartbeatNow  chan struct{}
	fetchFailures fetchFailureQueue
	drained       chan struct{}
	markDrained   func()

	// Only heartbeatLoop uses these.
	sequence, epoch uint64
	attempts        map[string]*trackedAttempt
	stages          map[protocol.StageID]*stageState
	lastBusy        time.Time

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start starts an executor. It does not wait for a coordinator: the two may start in any order.
func Start(options Options) (*Executor, error) {
	store := newCache(options)
	if store != nil && options.VirtualenvDir != "" {
		store.Virtualenvs = virtualenv.Store(options.VirtualenvDir)
	}
	runner, err := task.NewRunner(task.Options{
		Dirs: options.Dirs, Resources: options.Resources, Token: options.Token, HTTP: options.HTTP, Address: options.Address,
		Cache: store, Pool: options.Pool, SecretFiles: options.SecretFiles, VirtualenvDir: options.VirtualenvDir,
	})
	if err != nil {
		return nil, err
	}
	e := &Executor{
		options:      options,
		machine:      describe(options, runner),
		incarnation:  time.Now().UnixNano(),
		runner:       runner,
		cache:        store,
		heartbeatNow: make(chan struct{}, 1),
		lastBusy:     time.Now(),
		drained:      make(chan struct{}),
		attempts:     map[string]*trackedAttempt{},
		stages:       map[protocol.StageID]*stageState{},
	}
	e.markDrained = sync.OnceFunc(func() { close(e.drained) })
	var ctx context.Context
	ctx, e.stop = context.WithCancel(context.Background())
	if options.Nodes != nil {
		ctx = node.WithDirectory(ctx, options.Nodes)
	}
	// A nudge is the coordinator's request for an immediate heartbeat. With a buffer of one, a burst of them causes a
	// single heartbeat.
	nudges := make(chan *bus.Message, 1)
	subjects := map[string]chan *bus.Message{protocol.NudgeAllSubject: nudges, protocol.NudgeSubject(options.Name): nudges}
	if store != nil {
		notices := make(chan *bus.Message, noticeQueueSize)
		subjects[protocol.CacheNoticeSubject] = notices
		e.workers.Go(func() { e.maintainCache(ctx, notices) })
	}
	for subject, messages := range subjects {
		unsubscribe, err := options.Bus.Subscribe(subject, messages)
		if err != nil {
			return nil, errors.Join(err, e.Close())
		}
		context.AfterFunc(ctx, unsubscribe)
	}
	e.workers.Go(func() { e.heartbeatLoop(ctx, nudges) })
	if options.History != nil {
		e.workers.Go(func() { e.housekeep(ctx) })
	}
	return e, nil
}

func describe(options Options, runner *task.Runner) protocol.Machine {
	described := options.Offer()
	described.Address, described.Rack = options.Address, options.Rack
	if name, err := os.Hostname(); err == nil {
		described.Hosts = []string{name}
	}
	if options.Address != "" { // Probing takes milliseconds, which a local run would notice.
		described.Isolation = runner.Isolation()
	}
	return described
}

// Handler serves the map output, the cache, and the logs that are not in the history yet. The caller must require the
// cluster's token for it.
func (e *Executor) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", e.runner.Handler())
	mux.HandleFunc("POST "+cache.ConfirmPath, reuse.ServeValidation)
	mux.HandleFunc("GET "+protocol.LogsPath+"{job}/{name...}", e.serveLogs)
	if e.cache != nil {
		mux.Handle(cache.Path, e.cache.Handler())
	}
	return mux
}

// Drained is closed when the coordinator has finished draining the executor, or when Options.IdleExit has passed with
// no coordinator. The caller should then call Close.
func (e *Executor) Drained() <-chan struct{} { return e.drained }

// Close stops the attempts and waits for them, tells the coordinator, and removes the map output.
func (e *Executor) Close() error {
	e.stop()
	e.workers.Wait()
	e.leave()
	return e.runner.Close()
}
