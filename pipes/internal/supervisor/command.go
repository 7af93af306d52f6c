package supervisor

import (
	"errors"
	"runtime"
	"sync"
	"syscall"
)

// A command is one that was asked for, whether or not it started.
type command struct {
	pid int
	// observer is nil unless the command is observed.
	observer *observer

	mu      sync.Mutex
	running bool // Whether any of its processes is left.
}

// start returns once the command has started, or failed to.
func (s *server) start(request Request) {
	c := &command{}
	s.latest = c
	if len(request.Writable) == 0 && !request.Observe {
		if s.launch(c, request) {
			s.reaping.Go(func() { s.reap(c) })
		}
		return
	}
	launched := make(chan struct{})
	s.reaping.Go(func() {
		// Neither a sandbox nor a filter can be left, so they get a thread that ends with this goroutine.
		// That must not be before the command does, which would get its parent-death signal.
		runtime.LockOSThread()
		started := s.launch(c, request)
		close(launched)
		if started {
			s.reap(c)
		}
	})
	<-launched
}

// launch starts the command from the calling thread, and answers the request.
func (s *server) launch(c *command, request Request) (started bool) {
	outcome := s.spawn(c, request)
	for _, file := range request.Files {
		_ = syscall.Close(file)
	}
	send(outcome)
	if outcome.Errno != 0 {
		c.observer.finish()
		return false
	}
	c.pid, c.running = int(outcome.Value), true
	if request.MemoryLimit > 0 {
		go s.guardMemory(c, request.MemoryLimit)
	}
	return true
}

func (s *server) spawn(c *command, request Request) Event {
	if len(request.Files) < 3 {
		return Event{Kind: Started, Errno: syscall.EMFILE} // The kernel drops the files that do not fit.
	}
	attributes, err := s.confinement.prepare(request.Serial)
	if err != nil {
		return Event{Kind: Started, Errno: errno(err)}
	}
	if s.mode == Namespaced {
		if err := errors.Join(s.binds.add(request), dropLentCapabilities()); err != nil {
			return Event{Kind: Started, Errno: errno(err)}
		}
	}
	if len(request.Writable) > 0 {
		if err := enterSandbox(AvailableLayers(s.mode), request); err != nil {
			return Event{Kind: Unconfined, Errno: errno(err)}
		}
	}
	forking.Lock()
	defer forking.Unlock()
	if request.Observe {
		c.observer = startObserver(request)
	}
	pid, err := syscall.ForkExec(request.Path, request.Argv, &syscall.ProcAttr{
		Dir: request.Dir, Env: request.Env, Files: descriptorTable(request.Files), Sys: attributes,
	})
	return Event{Kind: Started, Value: int64(pid), Errno: errno(err)}
}

// The thread that starts a command cannot be stopped until the observer has let its exec through, so
// a collection at that moment would wait for ever. The collector is therefore off, and is run by hand.
var forking sync.Mutex

func collectGarbage() {
	if forking.TryLock() {
		runtime.GC()
		forking.Unlock()
	}
}

func descriptorTable(files []int) []uintptr {
	const closed = ^uintptr(0)
	table := []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])}
	if len(files) == 3 {
		return table
	}
	for len(table) < ReportDescriptor {
		table = append(table, closed)
	}
	return append(table, uintptr(files[3]))
}

// reap waits for the command and for every orphan of it.
func (s *server) reap(c *command) {
	var cpu int64
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, 0, &usage)
		if err != nil && err != syscall.EINTR {
			break
		}
		cpu += usage.Utime.Nano() + usage.Stime.Nano()
		if pid == c.pid {
			send(Event{Kind: Exited, Value: int64(status)})
		}
	}
	s.confinement.release(c.pid)
	c.mu.Lock()
	c.running = false
	c.mu.Unlock()
	if c.observer != nil {
		observation := c.observer.finish().encode()
		send(Event{Kind: Observed, Value: int64(len(observation))}, observation...)
	}
	send(Event{Kind: Gone, Value: cpu})
	const commandsPerCollection = 8
	if s.reaped.Add(1)%commandsPerCollection == 0 {
		collectGarbage()
	}
}

func (c *command) isRunning() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running
}

// ifRunning holds back Gone while act runs, so that no late signal can reach the next command.
func (c *command) ifRunning(act func(pid int)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running {
		act(c.pid)
	}
}
