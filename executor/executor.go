// Package executor runs the attempts that the coordinator assigns to this machine, and serves their
// map output to other executors.
//
// One goroutine sends heartbeats and obeys the orders that answer them. Each attempt runs on a
// goroutine of its own. What an attempt does is package task's.
package executor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/bus"
	"sluice/internal/task"
	"sluice/internal/wire"
)

// headerTimeout keeps a peer that connects and says nothing from holding a descriptor.
const headerTimeout = time.Minute

// Options configure an Executor.
type Options struct {
	// Bus is the connection to the cluster. The Executor does not close it.
	Bus *bus.Conn
	// Name is unique in the cluster.
	Name string
	// Dirs hold working folders and map output, and LogDir the attempts' logs.
	Dirs   []string
	LogDir string
	// Slots is how many tasks run at once, and Memory the bytes that the engine may use for them.
	Slots  int
	Memory int64
	// Listen is the HOST:PORT at which to serve map output. An executor that works alone needs none.
	Listen string
	// Token guards the map output.
	Token string
	Log   zerolog.Logger
}

// An Executor works from Start until Close.
type Executor struct {
	options     Options
	address     string
	incarnation int64
	host        *task.Host
	server      *http.Server

	// wake asks for a heartbeat at once.
	wake       chan struct{}
	complaints complaints

	// These belong to the goroutine of run.
	sequence, epoch uint64
	attempts        map[string]*attempt
	stages          map[wire.StageID]*stage

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start starts an executor. It does not wait for a coordinator: the two may start in any order.
func Start(options Options) (*Executor, error) {
	e := &Executor{
		options:     options,
		incarnation: time.Now().UnixNano(),
		wake:        make(chan struct{}, 1),
		attempts:    map[string]*attempt{},
		stages:      map[wire.StageID]*stage{},
	}
	if err := e.openHost(); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, e.stop = context.WithCancel(context.Background())
	// With room for one, a burst of nudges costs one heartbeat.
	nudges := make(chan *bus.Message, 1)
	for _, subject := range []string{wire.NudgeAllSubject, wire.NudgeSubject(options.Name)} {
		unsubscribe, err := options.Bus.Subscribe(subject, nudges)
		if err != nil {
			return nil, errors.Join(err, e.Close())
		}
		context.AfterFunc(ctx, unsubscribe)
	}
	e.workers.Go(func() { e.run(ctx, nudges) })
	return e, nil
}

// openHost makes the Host, and serves its map output if there is an address to listen at.
func (e *Executor) openHost() (err error) {
	options := task.HostOptions{Dirs: e.options.Dirs, Slots: e.options.Slots, Memory: e.options.Memory, Token: e.options.Token}
	if e.options.Listen == "" {
		e.host, err = task.NewHost(options)
		return err
	}
	listener, err := net.Listen("tcp", e.options.Listen)
	if err != nil {
		return fmt.Errorf("serve map output: %w", err)
	}
	e.address = "http://" + listener.Addr().String()
	options.Address = e.address
	if e.host, err = task.NewHost(options); err != nil {
		return errors.Join(err, listener.Close())
	}
	e.server = &http.Server{Handler: e.host.Handler(), ReadHeaderTimeout: headerTimeout}
	e.workers.Go(func() {
		if err := e.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			e.options.Log.Error().Err(err).Msg("stopped serving map output")
		}
	})
	return nil
}

// Close stops the attempts and waits for them, tells the coordinator, and removes the map output.
func (e *Executor) Close() error {
	e.stop()
	var err error
	if e.server != nil {
		err = e.server.Close()
	}
	e.workers.Wait()
	e.leave()
	return errors.Join(err, e.host.Close())
}
